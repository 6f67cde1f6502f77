package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JobStatus is the part of status that all kinds share.
type JobStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty" protobuf:"varint,1,opt,name=observedGeneration"`
	// conditions are Created, Running, Restarting, Suspended, Succeeded and Failed.
	// The one that changed most recently is last. Succeeded and Failed are final.
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type" protobuf:"bytes,2,rep,name=conditions"`
	// startTime is when the job started, or last resumed.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty" protobuf:"bytes,3,opt,name=startTime"`
	// completionTime is when the job succeeded or failed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty" protobuf:"bytes,4,opt,name=completionTime"`
	// attempt rises at each resume and job-wide restart. Pods carry it as a label.
	// +optional
	Attempt int32 `json:"attempt,omitempty" protobuf:"varint,5,opt,name=attempt"`
	// restarts is how much of backoffLimit is used.
	// +optional
	Restarts int32 `json:"restarts,omitempty" protobuf:"varint,6,opt,name=restarts"`
	// waiting says why the job is not making progress.
	// +optional
	Waiting *Waiting `json:"waiting,omitempty" protobuf:"bytes,7,opt,name=waiting"`
	// failures are the first failure and the last few, oldest first. They outlive their pods.
	// +listType=atomic
	// +optional
	Failures []Failure `json:"failures,omitempty" protobuf:"bytes,8,rep,name=failures"`
}

// ReplicaStatus counts the replicas of one role.
type ReplicaStatus struct {
	// active is the number of running replicas.
	// +optional
	Active int32 `json:"active,omitempty" protobuf:"varint,1,opt,name=active"`
	// ready is the number of replicas whose pods are ready.
	// +optional
	Ready int32 `json:"ready,omitempty" protobuf:"varint,2,opt,name=ready"`
	// succeeded is the number of replicas that succeeded.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty" protobuf:"varint,3,opt,name=succeeded"`
	// failed is the number of replicas that failed.
	// +optional
	Failed int32 `json:"failed,omitempty" protobuf:"varint,4,opt,name=failed"`
	// succeededIndexes lists the replicas that succeeded, as in "0,4-5".
	// +optional
	SucceededIndexes string `json:"succeededIndexes,omitempty" protobuf:"bytes,5,opt,name=succeededIndexes"`
}

// Waiting says why a job is not making progress.
type Waiting struct {
	// pod is a pod that waits, if one is to blame.
	// +optional
	Pod string `json:"pod,omitempty" protobuf:"bytes,1,opt,name=pod"`
	// reason is the cause in one word, such as ImagePullBackOff.
	// +required
	Reason string `json:"reason" protobuf:"bytes,2,opt,name=reason"`
	// message explains the cause.
	// +optional
	Message string `json:"message,omitempty" protobuf:"bytes,3,opt,name=message"`
}

// Failure is one exit of a replica that was not a success.
type Failure struct {
	// pod is the name of the pod.
	// +required
	Pod string `json:"pod" protobuf:"bytes,1,opt,name=pod"`
	// node is where the pod ran.
	// +optional
	Node string `json:"node,omitempty" protobuf:"bytes,2,opt,name=node"`
	// exitCode is that of the main container, if it ran.
	// +optional
	ExitCode *int32 `json:"exitCode,omitempty" protobuf:"varint,3,opt,name=exitCode"`
	// reason is the cause in one word, such as OOMKilled.
	// +optional
	Reason string `json:"reason,omitempty" protobuf:"bytes,4,opt,name=reason"`
	// time is when the replica failed.
	// +optional
	Time metav1.Time `json:"time,omitempty" protobuf:"bytes,5,opt,name=time"`
	// message holds the container's last log lines, or the node's explanation.
	// +optional
	Message string `json:"message,omitempty" protobuf:"bytes,6,opt,name=message"`
}
