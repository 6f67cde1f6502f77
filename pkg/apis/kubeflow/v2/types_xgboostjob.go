package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// XGBoostJob runs distributed XGBoost or LightGBM.
type XGBoostJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name must be a DNS label that leaves room for the names of the job's pods.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// spec is what the job runs.
	// +required
	Spec XGBoostJobSpec `json:"spec" protobuf:"bytes,2,opt,name=spec"`
	// status is what has happened to the job.
	// +optional
	Status MasterWorkerJobStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// XGBoostJobList is a list of XGBoostJobs.
type XGBoostJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// items are the jobs.
	Items []XGBoostJob `json:"items" protobuf:"bytes,2,rep,name=items"`
}

// XGBoostJobSpec is what an XGBoostJob runs.
type XGBoostJobSpec struct {
	// master is rank 0, and decides success. It has exactly one replica.
	// +required
	Master *ReplicaSpec `json:"master,omitempty" protobuf:"bytes,1,opt,name=master"`
	// worker is the other ranks.
	// +optional
	Worker *ReplicaSpec `json:"worker,omitempty" protobuf:"bytes,2,opt,name=worker"`
	// runPolicy governs retries, deadlines, suspension and clean-up.
	// +optional
	RunPolicy RunPolicy `json:"runPolicy,omitempty" protobuf:"bytes,3,opt,name=runPolicy"`
	// servicePerReplica gives each replica a Service and an address of its own, as training-operator
	// did, in place of one Service for the job. Some service meshes need it.
	// +optional
	ServicePerReplica bool `json:"servicePerReplica,omitempty" protobuf:"varint,4,opt,name=servicePerReplica"`
}
