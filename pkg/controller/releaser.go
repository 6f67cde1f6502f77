package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/training-apiserver/training-apiserver/pkg/runner"
)

// releaser takes the finalizer off pods that stay, one at a time. Nobody waits for that until such
// a pod is deleted, which a sync then sees to at once. Done in parallel, the releases at the end of
// a sweep would take as much of the cluster as its launch did, from the jobs still on their way.
type releaser struct {
	runner runner.Runner
	added  chan struct{}

	mu     sync.Mutex
	queue  []*corev1.Pod
	queued sets.Set[types.UID]
}

func newReleaser(r runner.Runner) *releaser {
	return &releaser{runner: r, added: make(chan struct{}, 1), queued: sets.New[types.UID]()}
}

func (r *releaser) add(pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued.Has(pod.UID) {
		return
	}
	r.queued.Insert(pod.UID)
	r.queue = append(r.queue, pod)
	select {
	case r.added <- struct{}{}:
	default:
	}
}

// releaseNext reports whether there was a pod to release. One that fails goes to the back.
func (r *releaser) releaseNext(ctx context.Context) (bool, error) {
	r.mu.Lock()
	if len(r.queue) == 0 {
		r.queue = nil
		r.mu.Unlock()
		return false, nil
	}
	pod := r.queue[0]
	r.queue = r.queue[1:]
	r.mu.Unlock()

	err := r.runner.Release(ctx, pod)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.queue = append(r.queue, pod)
	} else {
		r.queued.Delete(pod.UID)
	}
	return true, err
}

func (r *releaser) run(ctx context.Context) {
	for ctx.Err() == nil {
		var added <-chan struct{}
		var rested <-chan time.Time
		switch tried, err := r.releaseNext(ctx); {
		case !tried:
			added = r.added
		case err == nil:
			continue
		case ctx.Err() == nil:
			utilruntime.HandleErrorWithContext(ctx, err, "Releasing a pod")
			rested = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
		case <-added:
		case <-rested:
		}
	}
}
