package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
	"github.com/training-apiserver/training-apiserver/pkg/lifecycle"
	"github.com/training-apiserver/training-apiserver/pkg/runner"
)

// objectWriters is how many of a job's objects are written at once. It matters with a Service for each replica.
const objectWriters = 16

// Site implements runner.Runner. It claims the job's name for its Service, or picks another if that is taken.
func (r *Runner) Site(ctx context.Context, job *kubeflow.Job, progress framework.Progress) (framework.Site, error) {
	site, key, services := r.options.Site, runner.JobKey(job), r.resources["Service"]
	blueprint := framework.New(job, site)
	if !blueprint.SharesService() {
		return site, nil
	}
	var existing *metadata
	other := framework.UniqueName(job)
	for _, cached := range services.list(key) {
		if cached.Name == other && metav1.IsControlledBy(cached, job) {
			site.Service = other
			return site, nil
		}
		if cached.Name == job.Name {
			existing = cached
		}
	}
	// A Service that was deleted comes back under the name that the pods know.
	if existing == nil && slices.ContainsFunc(r.Pods(key), func(pod *corev1.Pod) bool { return pod.Spec.Subdomain == other }) {
		site.Service = other
		return site, nil
	}
	service := blueprint.Service(progress)
	if service == nil {
		return site, nil
	}
	_, err := services.ensure(ctx, job, service, existing)
	obstacle, ok := errors.AsType[*runner.Obstacle](err)
	if !ok {
		return site, err
	}
	// Any other obstacle is for Provide to report, after it has seen to the job's other objects.
	if obstacle.Reason == lifecycle.ReasonNameTaken {
		site.Service = other
	}
	return site, nil
}

// Provide implements runner.Runner.
func (r *Runner) Provide(ctx context.Context, job *kubeflow.Job, objects []framework.Object) error {
	type name struct{ kind, name string }
	cached := map[name]*metadata{}
	for kind, resource := range r.resources {
		for _, object := range resource.list(runner.JobKey(job)) {
			cached[name{kind, object.Name}] = object
		}
	}
	var tasks []func() error
	for _, wanted := range objects {
		at := name{wanted.GetObjectKind().GroupVersionKind().Kind, wanted.GetName()}
		resource, existing := r.resources[at.kind], cached[at]
		if resource == nil {
			return &runner.Obstacle{
				Reason:  "ExecDisabled",
				Message: "the controller runs with --mpi-exec=false; enable that, or use launchMethod SSH",
			}
		}
		delete(cached, at)
		tasks = append(tasks, func() error {
			object, err := resource.ensure(ctx, job, wanted, existing)
			if err == nil && at.kind == "PodGroup" {
				return r.admission(object)
			}
			return err
		})
	}
	for at, object := range cached {
		if resource := r.resources[at.kind]; metav1.IsControlledBy(object, job) && (resource.extra || at.kind == "Service") {
			tasks = append(tasks, func() error { return resource.delete(ctx, object) })
		}
	}
	return runAll(ctx, tasks)
}

// admission holds a job's pods back until Volcano has queued its group. scheduler-plugins needs the pods first.
func (r *Runner) admission(group *metadata) error {
	if phase := group.Annotations[phaseNote]; r.options.Site.GangScheduler == framework.Volcano && (phase == "" || phase == "Pending") {
		return &runner.Obstacle{Reason: runner.GangPending, Message: "Volcano has not yet admitted PodGroup " + group.Name + " to its queue"}
	}
	return nil
}

// Withdraw implements runner.Cluster.
func (r *Runner) Withdraw(ctx context.Context, job *kubeflow.Job, extras, services bool) error {
	var tasks []func() error
	for kind, resource := range r.resources {
		for _, object := range resource.list(runner.JobKey(job)) {
			switch {
			case isMarkedFor(object, job):
				tasks = append(tasks, func() error {
					_, err := resource.patch(ctx, job, object, nil)
					return err
				})
			case metav1.IsControlledBy(object, job) && object.DeletionTimestamp == nil &&
				(extras && resource.extra || services && kind == "Service"):
				tasks = append(tasks, func() error { return resource.delete(ctx, object) })
			}
		}
	}
	return runAll(ctx, tasks)
}

// runAll returns the first plain error, or else the first obstacle. After a few failures it starts no more.
func runAll(ctx context.Context, tasks []func() error) error {
	// A job's usual few objects go in order, since a RoleBinding is refused until its Role exists.
	writers := 1
	if len(tasks) > objectWriters {
		writers = objectWriters
	}
	errs := make([]error, len(tasks))
	var failures atomic.Int32
	workqueue.ParallelizeUntil(ctx, writers, len(tasks), func(i int) {
		if failures.Load() < objectWriters {
			if errs[i] = tasks[i](); errs[i] != nil {
				failures.Add(1)
			}
		}
	})
	var obstacle *runner.Obstacle
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.As(err, &obstacle) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(append(errs, ctx.Err())...)
}
