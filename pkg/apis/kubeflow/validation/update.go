package validation

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func validateChange(job, old *kubeflow.Job) (errs field.ErrorList) {
	if old == nil {
		return nil
	}
	is, was := &job.Spec, &old.Spec
	const forGood = "cannot be changed: submit a new job"
	if is.RunPolicy.ManagedBy != was.RunPolicy.ManagedBy {
		errs = append(errs, field.Invalid(runPolicyPath.Child("managedBy"), is.RunPolicy.ManagedBy, forGood))
	}
	if queueOf(is) != queueOf(was) && queueOf(was) != "" {
		errs = append(errs, field.Invalid(runPolicyPath.Child("schedulingPolicy", "queue"), queueOf(is), forGood))
	}
	if old.Status.StartTime == nil || is.Suspended() || was.Suspended() {
		return errs
	}

	remedy := "cannot change once the job has started: suspend the job, change it, and resume it"
	if old.Status.Finished() {
		remedy = "cannot change once the job has ended: submit a new job, or delete this one first"
	}
	fixed := func(path *field.Path, a, b any) {
		if !equality.Semantic.DeepEqual(a, b) {
			errs = append(errs, field.Forbidden(path, remedy))
		}
	}
	for _, name := range job.JobKind().Roles {
		role, oldRole := is.Role(name), was.Role(name)
		if role == nil || oldRole == nil {
			fixed(rolePath(name), role == nil, oldRole == nil)
			continue
		}
		if name != kubeflow.Worker || !was.Elastic() {
			fixed(rolePath(name).Child("replicas"), role.Replicas, oldRole.Replicas)
		}
		fixed(rolePath(name).Child("restartPolicy"), role.RestartPolicy, oldRole.RestartPolicy)
		fixed(TemplatePath(name), &role.Template, &oldRole.Template)
	}
	// The pods that exist were made from these, and could not work with pods made from others.
	fixed(specPath.Child("servicePerReplica"), is.ServicePerReplica, was.ServicePerReplica)
	fixed(specPath.Child("enableDynamicWorker"), is.EnableDynamicWorker, was.EnableDynamicWorker)
	fixed(specPath.Child("nprocPerNode"), is.NprocPerNode, was.NprocPerNode)
	fixed(specPath.Child("elasticPolicy"), rendezvousOf(is), rendezvousOf(was))
	fixed(specPath.Child("slotsPerWorker"), is.SlotsPerWorker, was.SlotsPerWorker)
	fixed(specPath.Child("runLauncherAsWorker"), is.RunLauncherAsWorker, was.RunLauncherAsWorker)
	fixed(specPath.Child("mpiImplementation"), is.MPIImplementation, was.MPIImplementation)
	fixed(specPath.Child("launchMethod"), is.LaunchMethod, was.LaunchMethod)
	fixed(specPath.Child("sshAuthMountPath"), is.SSHAuthMountPath, was.SSHAuthMountPath)
	fixed(specPath.Child("execContainer"), is.ExecContainer, was.ExecContainer)
	return errs
}

func queueOf(spec *kubeflow.JobSpec) string {
	return ptr.Deref(spec.RunPolicy.SchedulingPolicy, kubeflow.SchedulingPolicy{}).Queue
}

// rendezvousOf is the elastic policy without the parts that only steer the autoscaler.
func rendezvousOf(spec *kubeflow.JobSpec) *kubeflow.ElasticPolicy {
	if spec.ElasticPolicy == nil {
		return nil
	}
	policy := *spec.ElasticPolicy
	policy.MinReplicas, policy.MaxReplicas, policy.Metrics = nil, nil, nil
	return &policy
}
