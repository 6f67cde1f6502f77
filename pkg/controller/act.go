package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// inquireEvery is how often the cluster is asked about a slow pod or a lost node.
const inquireEvery = 15 * time.Second

// tendPods carries out the plan for the pods that exist.
func (p *pass) tendPods(ctx context.Context) error {
	plan := &p.plan
	remove := func(ctx context.Context, pod *corev1.Pod) error {
		err := p.runner.Delete(ctx, pod)
		if err == nil {
			p.note(&p.deleted, pod.Name)
		}
		return err
	}
	adopt := func(tracked bool) func(context.Context, *corev1.Pod) error {
		return func(ctx context.Context, pod *corev1.Pod) error { return p.cluster.Adopt(ctx, p.job, pod, tracked) }
	}
	var leaving []*corev1.Pod
	for _, pod := range plan.Release {
		if pod.DeletionTimestamp != nil {
			leaving = append(leaving, pod)
		} else {
			r := p.runner // the chore must not keep the whole pass alive
			p.chores.add(pod.UID, func(ctx context.Context) error { return r.Release(ctx, pod) })
		}
	}
	err := errors.Join(p.each(ctx, plan.Delete, remove), p.each(ctx, plan.Stop, p.runner.Stop), p.each(ctx, leaving, p.runner.Release))
	if p.cluster != nil {
		err = errors.Join(err, p.each(ctx, plan.Track, adopt(true)), p.each(ctx, plan.Adopt, adopt(false)))
	}
	if len(plan.Delete) == 0 {
		p.tellOf(&p.deleted, "SuccessfulDeletePod", "Deleted")
	}
	return err
}

// inquire asks the cluster what no watch of ours shows.
func (p *pass) inquire(ctx context.Context) error {
	if p.cluster == nil || p.plan.Explain == nil && len(p.plan.ForceOut) == 0 {
		return nil
	}
	if due := p.inquiredAt.Add(inquireEvery); p.start.Before(due) {
		p.wakeAt(due)
		return nil
	}
	p.inquiredAt = p.start
	p.again()
	err := p.each(ctx, p.plan.ForceOut, func(ctx context.Context, pod *corev1.Pod) error {
		forced, err := p.cluster.ForceOut(ctx, pod)
		if forced {
			p.tell(corev1.EventTypeWarning, "ForcedOutPod", "Removed pod "+pod.Name+", whose node "+pod.Spec.NodeName+" is unreachable")
		}
		return err
	})
	if p.plan.Explain == nil {
		return err
	}
	explanation, explainErr := p.cluster.Explain(ctx, p.plan.Explain)
	p.explanation = explanation
	return errors.Join(err, explainErr)
}

// each applies a change to pods. One that fails does not keep the others from it, unless the server is overloaded.
func (p *pass) each(ctx context.Context, pods []*corev1.Pod, change func(context.Context, *corev1.Pod) error) error {
	return p.inParallel(len(pods), apierrors.IsTooManyRequests, func(i int) error { return change(ctx, pods[i]) })
}

// inParallel runs tasks until they are done, one fails with a fatal error, or the time slice is over.
// It returns the fatal or else the first error, and without one asks for another pass to go on from the result.
func (p *pass) inParallel(tasks int, isFatal func(error) bool, do func(int) error) error {
	if tasks == 0 {
		return nil
	}
	var (
		started   atomic.Int64
		workers   sync.WaitGroup
		mu        sync.Mutex
		first     error
		fatal     error
		sliceEnds = p.clock.Now().Add(timeSlice)
	)
	// next does one task, and reports whether to go on.
	next := func() bool {
		i := int(started.Add(1) - 1)
		if i >= tasks || !p.clock.Now().Before(sliceEnds) {
			return false
		}
		p.chores.giveWay()
		if err := do(i); err != nil {
			mu.Lock()
			defer mu.Unlock()
			if first = cmp.Or(first, err); isFatal(err) {
				fatal = cmp.Or(fatal, err)
				started.Store(int64(tasks))
			}
		}
		return true
	}
	// The job's own thread always works, so no other job can stop it. It takes on helpers as they come free.
	for hired, more := 0, true; more; more = next() {
		for ; hired < tasks-1-int(started.Load()) && p.helpers.TryAcquire(1); hired++ {
			workers.Go(func() {
				defer p.helpers.Release(1)
				for more := true; more; {
					more = next()
				}
			})
		}
	}
	workers.Wait()
	if first == nil {
		p.again()
	}
	return cmp.Or(fatal, first)
}
