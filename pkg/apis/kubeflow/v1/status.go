package v1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// StatusToInternal converts a status. The registry restores what this version lacks from the stored job.
func StatusToInternal(in *JobStatus) kubeflow.JobStatus {
	out := kubeflow.JobStatus{StartTime: in.StartTime, CompletionTime: in.CompletionTime}
	for _, c := range in.Conditions {
		out.Conditions = append(out.Conditions, metav1.Condition{
			Type: c.Type, Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
			LastTransitionTime: cmp.Or(c.LastTransitionTime, c.LastUpdateTime),
		})
	}
	for key, role := range in.ReplicaStatuses {
		if out.Roles == nil {
			out.Roles = map[kubeflow.RoleName]kubeflow.ReplicaStatus{}
		}
		out.Roles[key.Role()] = kubeflow.ReplicaStatus{Active: role.Active, Succeeded: role.Succeeded, Failed: role.Failed}
	}
	return out
}

// StatusFromInternal is what this version shows of a job's status.
func StatusFromInternal(job *kubeflow.Job) JobStatus {
	in := &job.Status
	out := JobStatus{
		StartTime: in.StartTime, CompletionTime: in.CompletionTime,
		Conditions:      make([]JobCondition, len(in.Conditions)),
		ReplicaStatuses: make(map[ReplicaType]ReplicaStatus, len(in.Roles)),
	}
	for i, c := range in.Conditions {
		out.Conditions[i] = JobCondition{
			Type: c.Type, Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
			LastUpdateTime: c.LastTransitionTime, LastTransitionTime: c.LastTransitionTime,
		}
	}
	for name, role := range in.Roles {
		status := ReplicaStatus{Active: role.Active, Succeeded: role.Succeeded, Failed: role.Failed}
		if f := job.Spec.Framework; f == kubeflow.PyTorch || f == kubeflow.Paddle || f == kubeflow.JAX {
			status.Selector = job.RoleSelector(name)
		}
		out.ReplicaStatuses[ReplicaTypeOf(name)] = status
	}
	return out
}
