package coreapi

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// maxHistory is how many changes a watcher may fall behind before it must list again.
const maxHistory = 8192

// collection is the objects of one kind, and their latest changes.
// It never changes an object that it holds, and hands out copies because encoders do.
type collection struct {
	*kind

	mu      sync.Mutex
	objects map[types.NamespacedName]object
	version int64
	history []change // the last entry made version
	changed chan struct{}
}

type change struct {
	before, after object
	deleted       bool
}

func newCollection(k *kind) *collection {
	// Versions start from the clock, so that those of an earlier process are seen to be too old.
	return &collection{kind: k, objects: map[types.NamespacedName]object{}, version: time.Now().UnixMicro(), changed: make(chan struct{})}
}

func (c *collection) put(o object)    { c.record(change{after: o}) }
func (c *collection) remove(o object) { c.record(change{after: o, deleted: true}) }

func (c *collection) record(next change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	next.after.SetResourceVersion(strconv.FormatInt(c.version, 10))
	name := types.NamespacedName{Namespace: next.after.GetNamespace(), Name: next.after.GetName()}
	next.before, c.objects[name] = c.objects[name], next.after
	if next.deleted {
		delete(c.objects, name)
	}
	c.history = append(c.history[max(0, len(c.history)+1-maxHistory):], next)
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *collection) get(namespace, name string) object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects[types.NamespacedName{Namespace: namespace, Name: name}]
}

// Get implements rest.Getter.
func (c *collection) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if found := c.get(request.NamespaceValue(ctx), name); found != nil {
		return found.DeepCopyObject(), nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource(c.Name), name)
}

// NewList implements rest.Lister.
func (c *collection) NewList() runtime.Object {
	return c.newList()
}

// List implements rest.Lister. It gives everything at once, as a server may whatever the limit.
func (c *collection) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	objects, version := c.snapshot(c.matcher(ctx, options))
	items := make([]runtime.Object, len(objects))
	for i, o := range objects {
		items[i] = o
	}
	list := c.newList()
	list.(metav1.ListInterface).SetResourceVersion(strconv.FormatInt(version, 10))
	return list, meta.SetList(list, items)
}

func (c *collection) snapshot(matches func(object) bool) (objects []object, version int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range c.objects {
		if matches(o) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, c.version
}

func (c *collection) matcher(ctx context.Context, options *internalversion.ListOptions) func(object) bool {
	namespace := request.NamespaceValue(ctx)
	return func(o object) bool {
		return o != nil && (namespace == "" || namespace == o.GetNamespace()) &&
			(options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(o.GetLabels()))) &&
			(options.FieldSelector == nil || options.FieldSelector.Matches(c.selectable(o)))
	}
}
