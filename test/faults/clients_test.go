//go:build faults

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/jobs"
)

// recorder makes requests through the aggregator, and notes what it was told.
type recorder struct {
	jobs      *jobs.Client
	namespace string

	lock      sync.Mutex
	writes    []Write
	deletions map[string]Deletion
	streams   []*Stream
	// latest is each watcher's present stream.
	latest []*Stream
	// silence is the longest time in which no write was acknowledged.
	silence   time.Duration
	lastWrite time.Time
}

func version(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64) // A bad one shows as zero, which no checker lets pass.
	return n
}

func (r *recorder) acknowledge(job *kubeflow.Job, mark string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.writes = append(r.writes, Write{job.Name, string(job.UID), version(job.ResourceVersion), mark})
	if !r.lastWrite.IsZero() {
		r.silence = max(r.silence, time.Since(r.lastWrite))
	}
	r.lastWrite = time.Now()
}

func (r *recorder) acknowledged() int {
	r.lock.Lock()
	defer r.lock.Unlock()
	return len(r.writes)
}

// create tries once.
func (r *recorder) create(ctx context.Context, model *kubeflow.Job, name, padding string) error {
	job := model.DeepCopy()
	job.ObjectMeta = metav1.ObjectMeta{Namespace: r.namespace, Name: name, Annotations: map[string]string{"created": padding}}
	created, err := r.jobs.Create(ctx, job, metav1.CreateOptions{})
	if err == nil {
		r.acknowledge(created, "created")
	}
	return err
}

func (r *recorder) submit(ctx context.Context, model *kubeflow.Job, name string) {
	persist(ctx, func(ctx context.Context) bool {
		err := r.create(ctx, model, name, "")
		return err == nil || apierrors.IsAlreadyExists(err)
	})
}

// scribble creates idle jobs, adds marks to them and deletes some. It repeats no request,
// so one that is carried out late cannot undo another.
func (r *recorder) scribble(ctx context.Context, model *kubeflow.Job, prefix string, random *rand.Rand) {
	var name string
	for n := 0; pause(ctx, 50*time.Millisecond); n++ {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		switch choice := random.IntN(20); {
		case name == "" || choice == 0:
			if name = fmt.Sprint(prefix, "-", n); r.create(ctx, model, name, "") != nil {
				name = ""
			}
		case choice == 1:
			result := MaybeDeleted
			if r.jobs.Delete(ctx, kubeflow.TFJobKind, r.namespace, name, metav1.DeleteOptions{}) == nil {
				result = Deleted
			}
			r.lock.Lock()
			r.deletions[name], name = result, ""
			r.lock.Unlock()
		default:
			mark := fmt.Sprint("mark-", n)
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: ""}}}`, mark)
			if job, err := r.jobs.Patch(ctx, kubeflow.TFJobKind, r.namespace, name, types.MergePatchType, patch, metav1.PatchOptions{}); err == nil {
				r.acknowledge(job, mark)
			}
		}
		cancel()
	}
}

// list returns nil only if ctx ends.
func (r *recorder) list(ctx context.Context) (list *jobs.List) {
	persist(ctx, func(ctx context.Context) bool {
		list, _ = r.jobs.List(ctx, kubeflow.TFJobKind, r.namespace, metav1.ListOptions{})
		return list != nil
	})
	return list
}

// follow resumes its watch where it broke off, and lists again only when the server says that it must.
func (r *recorder) follow(ctx context.Context, watcher int) {
	for list := r.list(ctx); list != nil; list = r.list(ctx) {
		stream := &Stream{From: version(list.ResourceVersion), Through: version(list.ResourceVersion), Listed: map[string]uint64{}}
		for _, job := range list.Items {
			stream.Listed[job.Name] = version(job.ResourceVersion)
		}
		r.lock.Lock()
		r.streams, r.latest[watcher] = append(r.streams, stream), stream
		r.lock.Unlock()
		for {
			err := r.watch(ctx, stream)
			if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || !pause(ctx, 100*time.Millisecond) {
				break
			}
		}
	}
}

func (r *recorder) watch(ctx context.Context, stream *Stream) error {
	events, err := r.jobs.Watch(ctx, kubeflow.TFJobKind, r.namespace, metav1.ListOptions{ResourceVersion: fmt.Sprint(stream.Through), AllowWatchBookmarks: true})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		job, ok := event.Object.(*kubeflow.Job)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		r.lock.Lock()
		stream.Through = max(stream.Through, version(job.ResourceVersion))
		if event.Type != watch.Bookmark {
			stream.Events = append(stream.Events, Event{job.Name, version(job.ResourceVersion), event.Type == watch.Deleted})
		}
		r.lock.Unlock()
	}
	return nil
}
