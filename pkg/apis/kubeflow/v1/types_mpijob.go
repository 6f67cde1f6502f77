package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MPIJob runs mpirun on a launcher, across a set of workers.
// +k8s:conversion-gen=false
type MPIJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name must be a DNS label that leaves room for the names of the job's pods.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// spec is what the job runs.
	// +required
	Spec MPIJobSpec `json:"spec" protobuf:"bytes,2,opt,name=spec"`
	// status is what has happened to the job.
	// +optional
	Status JobStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MPIJobList is a list of MPIJobs.
type MPIJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// items are the jobs.
	Items []MPIJob `json:"items" protobuf:"bytes,2,rep,name=items"`
}

// MPIJobSpec is what the MPIJob runs.
type MPIJobSpec struct {
	// mpiReplicaSpecs holds the roles: Launcher, which is required, and Worker, whose replicas default to 0.
	// +required
	MPIReplicaSpecs map[ReplicaType]ReplicaSpec `json:"mpiReplicaSpecs" protobuf:"bytes,1,rep,name=mpiReplicaSpecs,castkey=ReplicaType"`
	// slotsPerWorker is how many ranks each worker can hold.
	// +default=1
	// +optional
	SlotsPerWorker *int32 `json:"slotsPerWorker,omitempty" protobuf:"varint,2,opt,name=slotsPerWorker"`
	// mainContainer is the worker container that the launcher enters. It defaults to the first.
	// +optional
	MainContainer string `json:"mainContainer,omitempty" protobuf:"bytes,3,opt,name=mainContainer"`
	// runPolicy governs retries, deadlines, suspension and clean-up.
	// +optional
	RunPolicy      RunPolicy `json:"runPolicy" protobuf:"bytes,4,opt,name=runPolicy"`
	EarlyRunPolicy `json:",inline" protobuf:"bytes,5,opt,name=earlyRunPolicy"`
}
