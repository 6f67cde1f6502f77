package v1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// PaddleJob runs distributed PaddlePaddle.
// +k8s:conversion-gen=false
type PaddleJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name must be a DNS label that leaves room for the names of the job's pods.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// spec is what the job runs.
	// +required
	Spec PaddleJobSpec `json:"spec" protobuf:"bytes,2,opt,name=spec"`
	// status is what has happened to the job.
	// +optional
	Status JobStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// PaddleJobList is a list of PaddleJobs.
type PaddleJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// items are the jobs.
	Items []PaddleJob `json:"items" protobuf:"bytes,2,rep,name=items"`
}

// PaddleJobSpec is what the PaddleJob runs.
type PaddleJobSpec struct {
	// paddleReplicaSpecs holds the roles: Master and Worker.
	// +required
	PaddleReplicaSpecs map[ReplicaType]ReplicaSpec `json:"paddleReplicaSpecs" protobuf:"bytes,1,rep,name=paddleReplicaSpecs,castkey=ReplicaType"`
	// elasticPolicy is kept and returned, and has no effect, as in training-operator.
	// +optional
	ElasticPolicy *PaddleElasticPolicy `json:"elasticPolicy,omitempty" protobuf:"bytes,2,opt,name=elasticPolicy"`
	// runPolicy governs retries, deadlines, suspension and clean-up.
	// +optional
	RunPolicy      RunPolicy `json:"runPolicy" protobuf:"bytes,3,opt,name=runPolicy"`
	EarlyRunPolicy `json:",inline" protobuf:"bytes,4,opt,name=earlyRunPolicy"`
}

// PaddleElasticPolicy has no effect.
type PaddleElasticPolicy struct {
	// minReplicas has no effect.
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty" protobuf:"varint,1,opt,name=minReplicas"`
	// maxReplicas has no effect.
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty" protobuf:"varint,2,opt,name=maxReplicas"`
	// maxRestarts has no effect.
	// +optional
	MaxRestarts *int32 `json:"maxRestarts,omitempty" protobuf:"varint,3,opt,name=maxRestarts"`
	// metrics have no effect.
	// +listType=atomic
	// +optional
	Metrics []autoscalingv2.MetricSpec `json:"metrics,omitempty" protobuf:"bytes,4,rep,name=metrics"`
}
