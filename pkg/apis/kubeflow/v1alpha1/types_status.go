package v1alpha1

// TFJobStatus is what has happened to a TFJob.
type TFJobStatus struct {
	// phase is the stage of the job's life.
	// +optional
	Phase TFJobPhase `json:"phase" protobuf:"bytes,1,opt,name=phase,casttype=TFJobPhase"`
	// state is the outcome so far. It is empty until the controller has seen the job.
	// +optional
	State State `json:"state" protobuf:"bytes,2,opt,name=state,casttype=State"`
	// reason explains the state.
	// +optional
	Reason string `json:"reason" protobuf:"bytes,3,opt,name=reason"`
	// replicaStatuses counts the replicas of each role.
	// +listType=atomic
	// +optional
	ReplicaStatuses []TFReplicaStatus `json:"replicaStatuses,omitempty" protobuf:"bytes,4,rep,name=replicaStatuses"`
}

// TFReplicaStatus counts the replicas of one role.
type TFReplicaStatus struct {
	// tf_replica_type names the role.
	// +required
	TFReplicaType TFReplicaType `json:"tf_replica_type" protobuf:"bytes,1,opt,name=tf_replica_type,json=tfReplicaType,casttype=TFReplicaType"`
	// state sums the role up.
	// +optional
	State State `json:"state" protobuf:"bytes,2,opt,name=state,casttype=State"`
	// ReplicasStates counts the replicas in each state.
	// +optional
	ReplicasStates map[State]int32 `json:"ReplicasStates,omitempty" protobuf:"bytes,3,rep,name=ReplicasStates,castkey=State"`
}

// TFJobPhase is a stage of a job's life.
// +enum
type TFJobPhase string

const (
	// PhaseNone is a job that the controller has not seen.
	PhaseNone TFJobPhase = ""
	// PhaseCreating is a job that is starting, or suspended.
	PhaseCreating TFJobPhase = "Creating"
	// PhaseRunning is a job that is running or restarting.
	PhaseRunning TFJobPhase = "Running"
	// PhaseCleanUp is a job that has ended, while its replicas stop.
	PhaseCleanUp TFJobPhase = "CleanUp"
	// PhaseDone is a job that has ended.
	PhaseDone TFJobPhase = "Done"
)

// State is the outcome so far of a job, role or replica.
// +enum
type State string

const (
	// StateNone is a job that the controller has not seen.
	StateNone State = ""
	// StateUnknown is none of the others, as for a suspended job.
	StateUnknown State = "Unknown"
	// StateRunning has not ended.
	StateRunning State = "Running"
	// StateSucceeded ended well.
	StateSucceeded State = "Succeeded"
	// StateFailed ended badly.
	StateFailed State = "Failed"
)
