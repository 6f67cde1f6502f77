package v1alpha1

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func statusFromInternal(job *kubeflow.Job) TFJobStatus {
	var out TFJobStatus
	var active int32
	for _, name := range listedRoles(job) {
		if role, found := job.Status.Roles[name]; found {
			active += role.Active
			out.ReplicaStatuses = append(out.ReplicaStatuses, roleStatusFromInternal(name, role, job.Spec.Role(name).Count()))
		}
	}
	state := job.Status.State()
	if state == nil {
		return out
	}
	out.Reason = state.Message
	switch state.Type {
	case kubeflow.JobCreated:
		out.Phase, out.State = PhaseCreating, StateRunning
	case kubeflow.JobSuspended:
		out.Phase, out.State = PhaseCreating, StateUnknown
	case kubeflow.JobRunning, kubeflow.JobRestarting:
		out.Phase, out.State = PhaseRunning, StateRunning
	default:
		out.Phase, out.State = PhaseDone, State(state.Type)
		if active > 0 && job.Spec.RunPolicy.CleanPodPolicy != kubeflow.CleanPodPolicyNone {
			out.Phase = PhaseCleanUp
		}
	}
	return out
}

func roleStatusFromInternal(name kubeflow.RoleName, in kubeflow.ReplicaStatus, replicas int) TFReplicaStatus {
	out := TFReplicaStatus{
		TFReplicaType: replicaTypeOf(name), State: StateUnknown,
		ReplicasStates: map[State]int32{StateRunning: in.Active, StateSucceeded: in.Succeeded, StateFailed: in.Failed},
	}
	maps.DeleteFunc(out.ReplicasStates, func(_ State, count int32) bool { return count == 0 })
	switch {
	case in.Succeeded > 0 && int(in.Succeeded) >= replicas:
		out.State = StateSucceeded
	case in.Failed > 0 && int(in.Active+in.Succeeded) < replicas:
		out.State = StateFailed
	case in.Active > 0:
		out.State = StateRunning
	}
	return out
}

// statusToInternal makes conditions of the phase and state. The registry keeps the stored ones unless those changed.
func statusToInternal(in *TFJobStatus) kubeflow.JobStatus {
	var out kubeflow.JobStatus
	for _, role := range in.ReplicaStatuses {
		if out.Roles == nil {
			out.Roles = map[kubeflow.RoleName]kubeflow.ReplicaStatus{}
		}
		out.Roles[role.TFReplicaType.role()] = kubeflow.ReplicaStatus{
			Active: role.ReplicasStates[StateRunning], Succeeded: role.ReplicasStates[StateSucceeded], Failed: role.ReplicasStates[StateFailed],
		}
	}
	var condition string
	switch {
	case in.State == StateSucceeded || in.State == StateFailed:
		condition = string(in.State)
	case in.Phase == PhaseRunning:
		condition = kubeflow.JobRunning
	case in.Phase == PhaseCreating:
		condition = kubeflow.JobCreated
	default:
		return out
	}
	out.Conditions = []metav1.Condition{{
		Type: condition, Status: metav1.ConditionTrue, Reason: kubeflow.TFJobKind.Name + condition, Message: in.Reason,
	}}
	return out
}
