// Package runner defines the place where replicas run: a cluster, or this machine.
package runner

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
)

// Runner runs the pods of jobs. Its methods are called concurrently, also for pods of one job.
// What a call has done is visible in Pods when it returns. To change a pod that is gone is no error.
type Runner interface {
	// Start returns once Pods is up to date. Until ctx ends, the runner then calls
	// changed whenever something happens to a job's pods. That call does not block.
	Start(ctx context.Context, changed func(Key)) error
	// Pods returns the pods under a key, whichever job of that name made them.
	// The caller owns the slice. Neither side ever changes a pod that was returned.
	Pods(key Key) []*corev1.Pod

	// Site says how the job's replicas find one another. It is called before every Provide,
	// and a replica's address must not change while its peers run.
	Site(ctx context.Context, job *kubeflow.Job, progress framework.Progress) (framework.Site, error)
	// Provide makes these the job's objects other than pods, in place of any earlier ones.
	// It is called before pods are created and again as they change, mostly with the same objects.
	// It returns an *Obstacle if pods must wait.
	Provide(ctx context.Context, job *kubeflow.Job, objects []framework.Object) error

	// Create starts a pod, which is then the runner's. It gives the pod a UID and a creation time.
	// It returns an *Obstacle for a refusal that the job's status should show.
	Create(ctx context.Context, pod *corev1.Pod) error
	// Delete sets the pod's deletion time, and then releases it. It is gone once its containers have ended, gracefully.
	Delete(ctx context.Context, pod *corev1.Pod) error
	// Release removes kubeflow.PodFinalizer from the pod.
	Release(ctx context.Context, pod *corev1.Pod) error
	// Stop sets the pod's activeDeadlineSeconds to 1, which ends its containers and keeps it and its logs.
	Stop(ctx context.Context, pod *corev1.Pod) error

	// Forget says that the job with this UID is gone. A runner with
	// no garbage collector behind it removes the job's pods and objects.
	Forget(key Key, uid types.UID)
}

// Cluster is a Runner that shares nodes and quotas with others.
type Cluster interface {
	Runner
	// Adopt makes the job the pod's owner, and gives the pod kubeflow.PodFinalizer if tracked is true.
	Adopt(ctx context.Context, job *kubeflow.Job, pod *corev1.Pod, tracked bool) error
	// Withdraw takes the place of Provide for a job that is not to run. It adopts the objects that are marked for
	// the job and deletes, if asked to, the extras that only a running job needs and the Services.
	Withdraw(ctx context.Context, job *kubeflow.Job, extras, services bool) error
	// Explain returns the latest warning about a pod, or nil.
	Explain(ctx context.Context, pod *corev1.Pod) (*kubeflow.Waiting, error)
	// ForceOut removes a terminating pod if its node is unreachable, and reports whether it did.
	ForceOut(ctx context.Context, pod *corev1.Pod) (bool, error)
	// HasRoom reports whether the quotas would admit all these pods. If not, the job's key is passed to changed when they might.
	HasRoom(ctx context.Context, job *kubeflow.Job, demand []Demand) (bool, error)
}

// Demand is a number of like pods.
type Demand struct {
	Pod   *corev1.Pod
	Count int
}

// GangPending is the reason of an Obstacle that needs no retry: the runner calls changed when it is gone.
const GangPending = "GangPending"

// Obstacle is an error that keeps a job waiting, in the words that its status will use.
type Obstacle kubeflow.Waiting

func (o *Obstacle) Error() string {
	return o.Reason + ": " + o.Message
}
