package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// TFJob runs distributed TensorFlow. Each replica finds its peers in TF_CONFIG.
// +k8s:conversion-gen=false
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
	Status JobStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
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

// TFJobSpec is what the TFJob runs.
type TFJobSpec struct {
	// tfReplicaSpecs holds the roles: Chief or Master, PS, Worker and Evaluator.
	// +required
	TFReplicaSpecs map[ReplicaType]ReplicaSpec `json:"tfReplicaSpecs" protobuf:"bytes,1,rep,name=tfReplicaSpecs,castkey=ReplicaType"`
	// successPolicy says which workers must succeed in a job that has no chief or master.
	// +optional
	SuccessPolicy SuccessPolicy `json:"successPolicy,omitempty" protobuf:"bytes,2,opt,name=successPolicy,casttype=SuccessPolicy"`
	// enableDynamicWorker lets the number of workers change while the job runs. Each worker's
	// TF_CONFIG then names no other worker.
	// +optional
	EnableDynamicWorker bool `json:"enableDynamicWorker,omitempty" protobuf:"varint,3,opt,name=enableDynamicWorker"`
	// runPolicy governs retries, deadlines, suspension and clean-up.
	// +optional
	RunPolicy      RunPolicy `json:"runPolicy" protobuf:"bytes,4,opt,name=runPolicy"`
	EarlyRunPolicy `json:",inline" protobuf:"bytes,5,opt,name=earlyRunPolicy"`
}

// SuccessPolicy says which workers must succeed.
// +enum
type SuccessPolicy string

const (
	// SuccessPolicyDefault waits for the first worker.
	SuccessPolicyDefault SuccessPolicy = ""
	// SuccessPolicyAllWorkers waits for every worker.
	SuccessPolicyAllWorkers SuccessPolicy = "AllWorkers"
)
