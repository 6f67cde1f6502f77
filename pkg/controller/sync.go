package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
	"github.com/training-apiserver/training-apiserver/pkg/lifecycle"
	"github.com/training-apiserver/training-apiserver/pkg/runner"
)

const (
	// gatherFor is how long changes of detail are gathered into one status write.
	gatherFor = time.Second
	// largeJob is the number of pods from which a job is not synced on every event.
	largeJob = 256
	// restFactor is how many times as long as its planning took that such a job rests.
	restFactor = 20
	// timeSlice bounds how long a job keeps its thread, and how long it then rests.
	timeSlice = 400 * time.Millisecond
	// sharedHelpers is how many requests all jobs together have in flight, beyond one each. With
	// twice as many, a small kube-apiserver falls so far behind with its watches that it ends them.
	sharedHelpers = 17
)

// jobStore is the part of jobs.Client that a sync needs.
type jobStore interface {
	UpdateStatus(ctx context.Context, job *kubeflow.Job) (*kubeflow.Job, error)
	Delete(ctx context.Context, kind *kubeflow.JobKind, namespace, name string, options metav1.DeleteOptions) error
}

// syncer brings one job at a time up to date. No two syncs of a key may overlap.
type syncer struct {
	store  jobStore
	cached func(runner.Key) *kubeflow.Job
	runner runner.Runner
	// cluster is the runner, if it is one.
	cluster  runner.Cluster
	clock    clock.PassiveClock
	decide   func(lifecycle.Input) lifecycle.Plan
	helpers  *semaphore.Weighted
	recorder record.EventRecorder
	metrics  *metrics
	chores   *chores

	mu       sync.Mutex
	memories map[runner.Key]*memory
	gone     map[runner.Key][]types.UID
}

func newSyncer(store jobStore, cached func(runner.Key) *kubeflow.Job, r runner.Runner, clock clock.PassiveClock) *syncer {
	cluster, _ := r.(runner.Cluster)
	return &syncer{
		store: store, cached: cached, runner: r, cluster: cluster, clock: clock,
		decide: lifecycle.Decide, helpers: semaphore.NewWeighted(sharedHelpers), metrics: newMetrics(), chores: newChores(clock),
		memories: map[runner.Key]*memory{}, gone: map[runner.Key][]types.UID{},
	}
}

// pass is one sync in progress.
type pass struct {
	*syncer
	*memory
	key   runner.Key
	job   *kubeflow.Job
	plan  lifecycle.Plan
	start time.Time
	// next is when to sync again, or zero. If that is now, the job goes to the back of the queue.
	next     time.Time
	tallying sync.Mutex
}

// sync returns when the job needs another, if no event asks for one sooner. That is zero for never.
func (s *syncer) sync(ctx context.Context, key runner.Key) (time.Time, error) {
	for _, uid := range s.takeGone(key) {
		s.runner.Forget(key, uid)
	}
	p := &pass{syncer: s, key: key, start: s.clock.Now()}
	job := s.cached(key)
	if job == nil {
		s.forget(key)
		err := p.each(ctx, lifecycle.Held(s.runner.Pods(key)), s.runner.Release)
		return p.next, err
	}
	p.memory, p.job = s.recall(key, job)
	if p.start.Before(p.quietUntil) {
		return p.quietUntil, nil
	}
	// The thread takes a helper's place if there is one. That of a small job leaves it
	// free: if its pods come together, Kubernetes updates their endpoints only once.
	if job.Spec.TotalReplicas() >= framework.ManyPods && s.helpers.TryAcquire(1) {
		defer s.helpers.Release(1)
	}
	err := p.run(ctx)
	if apierrors.IsTooManyRequests(err) {
		seconds, _ := apierrors.SuggestsClientDelay(err)
		p.quietUntil = s.clock.Now().Add(time.Duration(max(1, seconds)) * time.Second)
	}
	if err == nil && p.job.Status.Finished() && p.written == nil && !p.next.Equal(p.start) && len(p.plan.ForceOut)+len(p.plan.Release) == 0 {
		s.forget(key)
	}
	return p.next, err
}

func (p *pass) run(ctx context.Context) error {
	pods := p.makePlan()
	if p.mustRecord() {
		if err := p.writeStatus(ctx); err != nil {
			return err
		}
		// Cleaning up can wait for the jobs that are still on their way.
		if p.job.Status.Finished() {
			p.again()
			return nil
		}
		if pods = p.makePlan(); p.mustRecord() {
			p.again()
			return nil
		}
	}

	obstacle := p.unprovided
	blueprint, err := p.provide(ctx)
	if err == nil && !equalWaiting(obstacle, p.unprovided) {
		p.again()
		return nil
	}
	thought := p.clock.Since(p.start)
	if err == nil {
		// A launcher's Role must have let go of a pod's name before the pod does.
		err = errors.Join(p.tendPods(ctx), p.createPods(ctx, blueprint), p.inquire(ctx))
	}
	if apierrors.IsTooManyRequests(err) {
		return err
	}
	err = errors.Join(err, p.report(ctx), p.expire(ctx))
	if pods >= largeJob && !p.next.Equal(p.start) {
		p.quietUntil = p.clock.Now().Add(min(timeSlice, restFactor*thought))
	}
	return err
}

// makePlan returns the number of pods that it went by.
func (p *pass) makePlan() int {
	pods := p.runner.Pods(p.key)
	p.plan = p.decide(lifecycle.Input{
		Job: p.job, Pods: pods, Now: p.clock.Now(),
		Obstacle: cmp.Or(p.unprovided, p.refused), Explanation: p.explanation,
	})
	p.wakeAt(p.plan.Wake)
	return len(pods)
}

// mustRecord is also true while a failed write leaves open what the stored status is. Writing again settles that.
func (p *pass) mustRecord() bool {
	return p.plan.Write == lifecycle.First || p.doubted == p.job.ResourceVersion
}

// report writes a status that the plan's actions did not depend on, if it is due.
func (p *pass) report(ctx context.Context) error {
	switch p.plan.Write {
	case lifecycle.Unchanged:
		p.dirtySince = time.Time{}
		return nil
	case lifecycle.Eventually:
		p.dirtySince = cmp.Or(p.dirtySince, p.start)
		if due := p.dirtySince.Add(gatherFor); p.clock.Now().Before(due) {
			p.wakeAt(due)
			return nil
		}
	default:
		// The status of a job that has just got all its pods is better told by the next pass, after other launches.
		if len(p.plan.Create) > 0 && p.created.size == len(p.plan.Create) && len(p.job.Status.Conditions) == 0 && p.next.Equal(p.start) {
			return nil
		}
	}
	return p.writeStatus(ctx)
}

func (p *pass) writeStatus(ctx context.Context) error {
	p.chores.giveWay()
	updated := *p.job
	updated.Status = p.plan.Status
	stored, err := p.store.UpdateStatus(ctx, &updated)
	if err != nil {
		p.doubted = p.job.ResourceVersion
		return fmt.Errorf("writing status: %w", err)
	}
	p.metrics.observe(p.job, &p.plan)
	for _, event := range p.plan.Events {
		p.tell(event.Type, event.Reason, event.Message)
	}
	if stored.Status.Attempt != max(1, p.job.Status.Attempt) {
		p.refused = nil
	}
	stored.ManagedFields = nil
	p.job, p.written, p.doubted, p.dirtySince = stored, stored, "", time.Time{}
	return nil
}

// expire deletes a job whose time to live is over, unless it has changed since.
func (p *pass) expire(ctx context.Context) error {
	if !p.plan.DeleteJob {
		return nil
	}
	err := p.store.Delete(ctx, p.key.Kind, p.key.Namespace, p.key.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &p.job.UID, ResourceVersion: &p.job.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("deleting the job: %w", err)
	}
	p.tell(corev1.EventTypeNormal, "SuccessfulDeleteJob", "Deleted the job at the end of its time to live")
	return nil
}

func (p *pass) again() {
	p.next = p.start
}

func (p *pass) wakeAt(t time.Time) {
	if !t.IsZero() && (p.next.IsZero() || t.Before(p.next)) {
		p.next = t
	}
}

func equalWaiting(x, y *kubeflow.Waiting) bool {
	return x == y || x != nil && y != nil && *x == *y
}
