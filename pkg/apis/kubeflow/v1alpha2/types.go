package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// TFJob runs distributed TensorFlow. Each replica finds its peers in TF_CONFIG. This version is deprecated: use v2.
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

// TFJobSpec is what a TFJob runs.
type TFJobSpec struct {
	// tfReplicaSpecs holds the roles: Chief or Master, PS, Worker and Evaluator.
	// +required
	TFReplicaSpecs map[v1.ReplicaType]v1.ReplicaSpec `json:"tfReplicaSpecs" protobuf:"bytes,1,rep,name=tfReplicaSpecs,castkey=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1.ReplicaType"`
	// cleanPodPolicy says which pods are deleted when the job ends.
	// +default="Running"
	// +optional
	CleanPodPolicy v1.CleanPodPolicy `json:"cleanPodPolicy,omitempty" protobuf:"bytes,2,opt,name=cleanPodPolicy,casttype=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1.CleanPodPolicy"`
	// ttlSecondsAfterFinished deletes the job this long after it ends. Without it the job is kept.
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty" protobuf:"varint,3,opt,name=ttlSecondsAfterFinished"`
	// ttlSecondsAfterFinishing is another spelling of ttlSecondsAfterFinished, and is returned there.
	// +optional
	TTLSecondsAfterFinishing *int32 `json:"ttlSecondsAfterFinishing,omitempty" protobuf:"varint,4,opt,name=ttlSecondsAfterFinishing"`
}

// TFJobStatus is what has happened to a TFJob.
type TFJobStatus struct {
	// conditions are the stages of the job's life. The one that changed most recently is last.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []v1.JobCondition `json:"conditions" protobuf:"bytes,1,rep,name=conditions"`
	// tfReplicaStatuses counts the replicas of each role.
	// +optional
	TFReplicaStatuses map[v1.ReplicaType]v1.ReplicaStatus `json:"tfReplicaStatuses" protobuf:"bytes,2,rep,name=tfReplicaStatuses,castkey=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1.ReplicaType"`
	// startTime is when the job started, or last resumed.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty" protobuf:"bytes,3,opt,name=startTime"`
	// completionTime is when the job succeeded or failed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty" protobuf:"bytes,4,opt,name=completionTime"`
	// lastReconcileTime is accepted and not kept.
	// +optional
	LastReconcileTime *metav1.Time `json:"lastReconcileTime,omitempty" protobuf:"bytes,5,opt,name=lastReconcileTime"`
}
