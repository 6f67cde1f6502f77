package v1

import (
	corev1 "k8s.io/api/core/v1"
)

// RunPolicy governs a job's life.
type RunPolicy struct {
	// suspend deletes the job's pods and holds the job until it is false again.
	// +default=false
	// +optional
	Suspend *bool `json:"suspend,omitempty" protobuf:"varint,1,opt,name=suspend"`
	// managedBy names the controller of the job, and cannot be changed. A job that names
	// kueue.x-k8s.io/multikueue is left alone. kubeflow.org/training-operator and
	// kubeflow.org/mpi-operator are the same as naming none.
	// +optional
	ManagedBy string `json:"managedBy,omitempty" protobuf:"bytes,2,opt,name=managedBy"`
	// cleanPodPolicy says which pods are deleted when the job ends.
	// +default="None"
	// +optional
	CleanPodPolicy CleanPodPolicy `json:"cleanPodPolicy,omitempty" protobuf:"bytes,3,opt,name=cleanPodPolicy,casttype=CleanPodPolicy"`
	// backoffLimit is how many failures are retried, in all roles together. Disruptions do not count.
	// Without it there is no limit, except in v2beta1, where it defaults to 6.
	// +optional
	BackoffLimit *int32 `json:"backoffLimit,omitempty" protobuf:"varint,4,opt,name=backoffLimit"`
	// activeDeadlineSeconds fails the job this long after it starts or resumes.
	// +optional
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty" protobuf:"varint,5,opt,name=activeDeadlineSeconds"`
	// ttlSecondsAfterFinished deletes the job this long after it ends. Without it the job is kept.
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty" protobuf:"varint,6,opt,name=ttlSecondsAfterFinished"`
	// schedulingPolicy configures gang scheduling.
	// +optional
	SchedulingPolicy *SchedulingPolicy `json:"schedulingPolicy,omitempty" protobuf:"bytes,7,opt,name=schedulingPolicy"`
}

// CleanPodPolicy says which pods are deleted when a job ends.
// +enum
type CleanPodPolicy string

const (
	// CleanPodPolicyNone keeps every pod.
	CleanPodPolicyNone CleanPodPolicy = "None"
	// CleanPodPolicyRunning deletes the pods that have not ended, and keeps the logs of the rest.
	CleanPodPolicyRunning CleanPodPolicy = "Running"
	// CleanPodPolicyAll deletes every pod.
	CleanPodPolicyAll CleanPodPolicy = "All"
)

// SchedulingPolicy shapes the job's PodGroup, where the controller has a gang scheduler.
type SchedulingPolicy struct {
	// minAvailable is how many pods must be placed together. It defaults to all of them.
	// +optional
	MinAvailable *int32 `json:"minAvailable,omitempty" protobuf:"varint,1,opt,name=minAvailable"`
	// queue is the Volcano queue. It cannot be changed.
	// +optional
	Queue string `json:"queue,omitempty" protobuf:"bytes,2,opt,name=queue"`
	// minResources is what the gang needs. It defaults to the sum over minAvailable pods.
	// +optional
	MinResources corev1.ResourceList `json:"minResources,omitempty" protobuf:"bytes,3,rep,name=minResources,casttype=k8s.io/api/core/v1.ResourceList,castkey=k8s.io/api/core/v1.ResourceName"`
	// priorityClass is the priority class of the gang.
	// +optional
	PriorityClass string `json:"priorityClass,omitempty" protobuf:"bytes,4,opt,name=priorityClass"`
	// scheduleTimeoutSeconds is how long scheduler-plugins holds placed pods for the rest of the gang.
	// +optional
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty" protobuf:"varint,5,opt,name=scheduleTimeoutSeconds"`
}

// EarlyRunPolicy holds the fields that early v1 manifests put directly under spec.
// Each is accepted there, and returned under runPolicy.
type EarlyRunPolicy struct {
	// cleanPodPolicy is another spelling of runPolicy.cleanPodPolicy.
	// +optional
	CleanPodPolicy CleanPodPolicy `json:"cleanPodPolicy,omitempty" protobuf:"bytes,1,opt,name=cleanPodPolicy,casttype=CleanPodPolicy"`
	// backoffLimit is another spelling of runPolicy.backoffLimit.
	// +optional
	BackoffLimit *int32 `json:"backoffLimit,omitempty" protobuf:"varint,2,opt,name=backoffLimit"`
	// activeDeadlineSeconds is another spelling of runPolicy.activeDeadlineSeconds.
	// +optional
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty" protobuf:"varint,3,opt,name=activeDeadlineSeconds"`
	// ttlSecondsAfterFinished is another spelling of runPolicy.ttlSecondsAfterFinished.
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty" protobuf:"varint,4,opt,name=ttlSecondsAfterFinished"`
}
