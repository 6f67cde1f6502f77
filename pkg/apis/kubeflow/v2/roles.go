package v2

import "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"

// Each method lists a kind's role fields in the order of its JobKind.Roles,
// so that defaulting and conversion are written once for all kinds.

func (s *TFJobSpec) roles() []**ReplicaSpec {
	return []**ReplicaSpec{&s.Chief, &s.Master, &s.PS, &s.Worker, &s.Evaluator}
}
func (s *PyTorchJobSpec) roles() []**ReplicaSpec { return []**ReplicaSpec{&s.Master, &s.Worker} }
func (s *MPIJobSpec) roles() []**ReplicaSpec     { return []**ReplicaSpec{&s.Launcher, &s.Worker} }
func (s *XGBoostJobSpec) roles() []**ReplicaSpec { return []**ReplicaSpec{&s.Master, &s.Worker} }
func (s *JAXJobSpec) roles() []**ReplicaSpec     { return []**ReplicaSpec{&s.Worker} }
func (s *PaddleJobSpec) roles() []**ReplicaSpec  { return []**ReplicaSpec{&s.Master, &s.Worker} }

type roleStatuses = map[kubeflow.RoleName]**ReplicaStatus

func (s *TFReplicaStatuses) roles() roleStatuses {
	return roleStatuses{
		kubeflow.Chief: &s.Chief, kubeflow.Master: &s.Master, kubeflow.PS: &s.PS,
		kubeflow.Worker: &s.Worker, kubeflow.Evaluator: &s.Evaluator,
	}
}

func (s *MasterWorkerReplicaStatuses) roles() roleStatuses {
	return roleStatuses{kubeflow.Master: &s.Master, kubeflow.Worker: &s.Worker}
}

func (s *MPIReplicaStatuses) roles() roleStatuses {
	return roleStatuses{kubeflow.Launcher: &s.Launcher, kubeflow.Worker: &s.Worker}
}

func (s *JAXReplicaStatuses) roles() roleStatuses {
	return roleStatuses{kubeflow.Worker: &s.Worker}
}
