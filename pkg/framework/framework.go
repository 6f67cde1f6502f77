// Package framework turns a job into the pods and other objects that run it.
// Each framework has one file that gives its environment, its extra objects
// and its rule for success. Nothing here talks to a server.
package framework

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// framework is what sets one kind of job apart. Only rules and env are required.
type framework struct {
	rules func(*kubeflow.JobSpec) Rules
	// env gives the variables of one replica.
	env func(*Blueprint, Replica) []variable
	// everyContainer sends the variables to sidecars too.
	everyContainer bool
	// peers is the part of the environment that grows with the job. See Blueprint.peersVariable.
	peers func(*Blueprint) string
	// finishPod makes changes beyond the environment.
	finishPod func(*Blueprint, Replica, *corev1.Pod)
	// objects gives what the job needs beside pods and Services. objectKinds lists all that it may give.
	objects     func(*Blueprint, Progress) []Object
	objectKinds []string
}

var frameworks = map[kubeflow.Framework]*framework{
	kubeflow.TensorFlow: &tensorFlow,
	kubeflow.PyTorch:    &pyTorch,
	kubeflow.MPI:        &mpi,
	kubeflow.XGBoost:    &xgBoost,
	kubeflow.JAX:        &jax,
	kubeflow.Paddle:     &paddle,
}

// MayNeed reports whether a kind of job may need a kind of object, beside pods, Services and PodGroups.
func MayNeed(job *kubeflow.JobKind, object string) bool {
	f := frameworks[job.Framework]
	return slices.Contains(f.objectKinds, object) || object == "ConfigMap" && f.peers != nil
}

// Quorum says which replicas of a role must succeed.
type Quorum int

// The quorums.
const (
	All Quorum = iota
	First
	Any
)

// Rules is a framework's say in the life of one job.
type Rules struct {
	// The job succeeds when a Quorum of the Decider role has.
	Decider kubeflow.RoleName
	Quorum  Quorum
	// MinWorkers is how many workers must have started for the job to be running.
	MinWorkers int
	// ExpendableWorkers lets the job go on without a worker that fails under restartPolicy Never.
	ExpendableWorkers bool
}

// RulesOf returns the rules of a job.
func RulesOf(spec *kubeflow.JobSpec) Rules {
	return frameworks[spec.Framework].rules(spec)
}

// leaderDecides is the usual rule: the chief or master decides, or else all the workers do.
func leaderDecides(spec *kubeflow.JobSpec) Rules {
	return Rules{Decider: leader(spec), MinWorkers: spec.Role(kubeflow.Worker).Count()}
}

// leader is the role whose first replica coordinates the rest.
func leader(spec *kubeflow.JobSpec) kubeflow.RoleName {
	for _, name := range [...]kubeflow.RoleName{kubeflow.Launcher, kubeflow.Chief, kubeflow.Master} {
		if spec.Role(name).Count() > 0 {
			return name
		}
	}
	return kubeflow.Worker
}

// minWorkers is the share of schedulingPolicy.minAvailable that falls to the workers, or else the fallback.
func minWorkers(spec *kubeflow.JobSpec, fallback int) int {
	workers := spec.Role(kubeflow.Worker).Count()
	if policy := ptr.Deref(spec.RunPolicy.SchedulingPolicy, kubeflow.SchedulingPolicy{}); policy.MinAvailable != nil {
		others := spec.TotalReplicas() - workers
		if LauncherWaits(spec) {
			others--
		}
		fallback = max(1, int(*policy.MinAvailable)-others)
	}
	return min(workers, fallback)
}

// rank numbers the replicas of a job with the masters first.
func rank(spec *kubeflow.JobSpec, replica Replica) int {
	if replica.Role == kubeflow.Master {
		return replica.Index
	}
	return spec.Role(kubeflow.Master).Count() + replica.Index
}
