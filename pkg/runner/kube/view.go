package kube

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/training-apiserver/training-apiserver/pkg/runner"
)

const byJob = "job"

// view is a cache that shows our own writes at once, so that nothing waits for a watch or is done twice.
type view[T metav1.Object] struct {
	informer cache.SharedIndexInformer

	mu sync.Mutex
	// ahead holds, by job and name, what we know and the informer may not.
	ahead map[runner.Key]map[string]sighting[T]
}

type sighting[T metav1.Object] struct {
	object T
	gone   bool
}

// newView caches what slim keeps of each object.
func newView[T metav1.Object](source cache.ListerWatcher, example runtime.Object, slim func(any) T) *view[T] {
	informer := cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{byJob: func(object any) ([]string, error) {
		if key, ok := runner.OwnerKey(object.(metav1.Object)); ok {
			return []string{key.String()}, nil
		}
		return nil, nil
	}})
	_ = informer.SetTransform(func(object any) (any, error) { return slim(object), nil }) // fails only once started
	return &view[T]{informer: informer, ahead: map[runner.Key]map[string]sighting[T]{}}
}

// saw notes the server's reply to a request of ours.
func (v *view[T]) saw(object T, gone bool) {
	key, ok := runner.OwnerKey(object)
	if !ok {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ahead[key] == nil {
		v.ahead[key] = map[string]sighting[T]{}
	}
	v.ahead[key][object.GetName()] = sighting[T]{object, gone}
}

// list returns a job's objects, and drops the sightings that the informer has caught up with.
func (v *view[T]) list(key runner.Key) []T {
	indexer := v.informer.GetIndexer()
	reached := indexer.LastStoreSyncResourceVersion()
	cached, _ := indexer.ByIndex(byJob, key.String()) // fails only for an unknown index

	v.mu.Lock()
	defer v.mu.Unlock()
	objects := make([]T, 0, len(cached)+len(v.ahead[key]))
	ahead, lingering := v.ahead[key], map[string]bool{}
	for _, item := range cached {
		object := item.(T)
		s, ok := ahead[object.GetName()]
		switch {
		case !ok:
			objects = append(objects, object)
		case s.gone && s.object.GetUID() == object.GetUID():
			lingering[object.GetName()] = true
		case !isNewer(s.object.GetResourceVersion(), object.GetResourceVersion()):
			delete(ahead, object.GetName())
			objects = append(objects, object)
		}
	}
	for name, s := range ahead {
		if !isNewer(s.object.GetResourceVersion(), reached) && !lingering[name] {
			delete(ahead, name)
		} else if !s.gone {
			objects = append(objects, s.object)
		}
	}
	if len(ahead) == 0 {
		delete(v.ahead, key)
	}
	return objects
}

func (v *view[T]) forget(key runner.Key) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.ahead, key)
}

// isNewer compares resource versions. A store that has none yet is older than anything.
func isNewer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}
