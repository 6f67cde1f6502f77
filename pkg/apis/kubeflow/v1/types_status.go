package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JobStatus is what has happened to a job. v2 has more detail.
// +k8s:conversion-gen=false
type JobStatus struct {
	// conditions are the stages of the job's life. The one that changed most recently is last.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []JobCondition `json:"conditions,omitempty" protobuf:"bytes,1,rep,name=conditions"`
	// replicaStatuses counts the replicas of each role.
	// +optional
	ReplicaStatuses map[ReplicaType]ReplicaStatus `json:"replicaStatuses,omitempty" protobuf:"bytes,2,rep,name=replicaStatuses,castkey=ReplicaType"`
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

// JobCondition is one stage of a job's life.
type JobCondition struct {
	// type is Created, Running, Restarting, Suspended, Succeeded or Failed.
	// +required
	Type string `json:"type" protobuf:"bytes,1,opt,name=type"`
	// status is True, False or Unknown.
	// +required
	Status corev1.ConditionStatus `json:"status" protobuf:"bytes,2,opt,name=status,casttype=k8s.io/api/core/v1.ConditionStatus"`
	// reason is the cause in one word.
	// +optional
	Reason string `json:"reason,omitempty" protobuf:"bytes,3,opt,name=reason"`
	// message explains the cause.
	// +optional
	Message string `json:"message,omitempty" protobuf:"bytes,4,opt,name=message"`
	// lastUpdateTime is the same as lastTransitionTime.
	// +optional
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty" protobuf:"bytes,5,opt,name=lastUpdateTime"`
	// lastTransitionTime is when the status or reason last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty" protobuf:"bytes,6,opt,name=lastTransitionTime"`
}

// ReplicaStatus counts the replicas of one role.
// +k8s:conversion-gen=false
type ReplicaStatus struct {
	// active is the number of running replicas.
	// +optional
	Active int32 `json:"active,omitempty" protobuf:"varint,1,opt,name=active"`
	// succeeded is the number of replicas that succeeded.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty" protobuf:"varint,2,opt,name=succeeded"`
	// failed is the number of replicas that failed.
	// +optional
	Failed int32 `json:"failed,omitempty" protobuf:"varint,3,opt,name=failed"`
	// selector selects the role's pods, in a PyTorchJob, PaddleJob or JAXJob.
	// +optional
	Selector string `json:"selector,omitempty" protobuf:"bytes,4,opt,name=selector"`
	// labelSelector is accepted and not kept.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty" protobuf:"bytes,5,opt,name=labelSelector"`
}
