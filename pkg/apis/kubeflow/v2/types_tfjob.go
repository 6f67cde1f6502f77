package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// TFJob runs distributed TensorFlow. Each replica finds its peers in TF_CONFIG.
type TFJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name must be a DNS label that leaves room for the names of the job's pods.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// spec is what the job runs.
	// +required
	Spec TFJobSpec `json:"spec" protobuf:"bytes,2,opt,name=spec"`
	// status is what has happened to the job.
	// +optional
	Status TFJobStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// TFJobList is a list of TFJobs.
type TFJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// items are the jobs.
	Items []TFJob `json:"items" protobuf:"bytes,2,rep,name=items"`
}

// TFJobSpec is what a TFJob runs. It needs a chief, a master or a worker.
type TFJobSpec struct {
	// chief coordinates training. It has one replica at most, and excludes master.
	// +optional
	Chief *ReplicaSpec `json:"chief,omitempty" protobuf:"bytes,1,opt,name=chief"`
	// master is the chief under the task type that older programs expect.
	// +optional
	Master *ReplicaSpec `json:"master,omitempty" protobuf:"bytes,2,opt,name=master"`
	// ps is the parameter servers.
	// +optional
	PS *ReplicaSpec `json:"ps,omitempty" protobuf:"bytes,3,opt,name=ps"`
	// worker does the training.
	// +optional
	Worker *ReplicaSpec `json:"worker,omitempty" protobuf:"bytes,4,opt,name=worker"`
	// evaluator evaluates checkpoints. The job does not wait for it to start.
	// +optional
	Evaluator *ReplicaSpec `json:"evaluator,omitempty" protobuf:"bytes,5,opt,name=evaluator"`
	// successPolicy says whose success is the job's. It defaults to Chief where there is a chief
	// or a master, and otherwise to AllWorkers.
	// +optional
	SuccessPolicy SuccessPolicy `json:"successPolicy,omitempty" protobuf:"bytes,6,opt,name=successPolicy,casttype=SuccessPolicy"`
	// enableDynamicWorker lets the number of workers change while the job runs. Each worker's
	// TF_CONFIG then names no other worker.
	// +optional
	EnableDynamicWorker bool `json:"enableDynamicWorker,omitempty" protobuf:"varint,7,opt,name=enableDynamicWorker"`
	// runPolicy governs retries, deadlines, suspension and clean-up.
	// +optional
	RunPolicy RunPolicy `json:"runPolicy,omitempty" protobuf:"bytes,8,opt,name=runPolicy"`
	// servicePerReplica gives each replica a Service and an address of its own, as training-operator
	// did, in place of one Service for the job. Some service meshes need it.
	// +optional
	ServicePerReplica bool `json:"servicePerReplica,omitempty" protobuf:"varint,9,opt,name=servicePerReplica"`
}

// SuccessPolicy says whose success is a TFJob's.
// +enum
type SuccessPolicy string

const (
	// SuccessPolicyChief waits for the chief or master.
	SuccessPolicyChief SuccessPolicy = "Chief"
	// SuccessPolicyWorker0 waits for the first worker.
	SuccessPolicyWorker0 SuccessPolicy = "Worker0"
	// SuccessPolicyAllWorkers waits for every worker.
	SuccessPolicyAllWorkers SuccessPolicy = "AllWorkers"
)

// TFJobStatus is what has happened to a TFJob.
type TFJobStatus struct {
	JobStatus `json:",inline" protobuf:"bytes,1,opt,name=jobStatus"`
	// replicaStatuses counts the replicas of each role.
	// +optional
	ReplicaStatuses TFReplicaStatuses `json:"replicaStatuses,omitempty" protobuf:"bytes,2,opt,name=replicaStatuses"`
}

// TFReplicaStatuses counts the replicas of each role.
type TFReplicaStatuses struct {
	// chief counts the replicas of the chief role.
	// +optional
	Chief *ReplicaStatus `json:"chief,omitempty" protobuf:"bytes,1,opt,name=chief"`
	// master counts the replicas of the master role.
	// +optional
	Master *ReplicaStatus `json:"master,omitempty" protobuf:"bytes,2,opt,name=master"`
	// ps counts the replicas of the ps role.
	// +optional
	PS *ReplicaStatus `json:"ps,omitempty" protobuf:"bytes,3,opt,name=ps"`
	// worker counts the replicas of the worker role.
	// +optional
	Worker *ReplicaStatus `json:"worker,omitempty" protobuf:"bytes,4,opt,name=worker"`
	// evaluator counts the replicas of the evaluator role.
	// +optional
	Evaluator *ReplicaStatus `json:"evaluator,omitempty" protobuf:"bytes,5,opt,name=evaluator"`
}
