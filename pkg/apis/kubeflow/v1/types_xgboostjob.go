package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// XGBoostJob runs distributed XGBoost or LightGBM.
// +k8s:conversion-gen=false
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
	Status JobStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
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

// XGBoostJobSpec is what the XGBoostJob runs.
type XGBoostJobSpec struct {
	// xgbReplicaSpecs holds the roles: Master, which is required, and Worker.
	// +required
	XGBReplicaSpecs map[ReplicaType]ReplicaSpec `json:"xgbReplicaSpecs" protobuf:"bytes,1,rep,name=xgbReplicaSpecs,castkey=ReplicaType"`
	// runPolicy governs retries, deadlines, suspension and clean-up.
	// +optional
	RunPolicy      RunPolicy `json:"runPolicy" protobuf:"bytes,2,opt,name=runPolicy"`
	EarlyRunPolicy `json:",inline" protobuf:"bytes,3,opt,name=earlyRunPolicy"`
}
