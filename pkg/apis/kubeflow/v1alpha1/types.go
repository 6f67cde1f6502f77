package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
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
	// replicaSpecs holds the roles, each at most once.
	// +listType=atomic
	// +required
	ReplicaSpecs []TFReplicaSpec `json:"replicaSpecs" protobuf:"bytes,2,rep,name=replicaSpecs"`
	// tfImage is the image of a parameter server that has no template, by default
	// tensorflow/tensorflow:2.19.0. It is deprecated: give the server a template with an image.
	// +optional
	TFImage string `json:"tfImage,omitempty" protobuf:"bytes,3,opt,name=tfImage"`
	// tensorboard is kept and returned, and starts nothing. `kubectl train tensorboard` uses it.
	// +optional
	TensorBoard *TensorBoardSpec `json:"tensorboard,omitempty" protobuf:"bytes,4,opt,name=tensorboard"`
	// terminationPolicy names the replica whose success is the job's.
	// +optional
	TerminationPolicy *TerminationPolicySpec `json:"terminationPolicy,omitempty" protobuf:"bytes,5,opt,name=terminationPolicy"`
	// schedulerName replaces the schedulerName of every template.
	// +optional
	SchedulerName string `json:"schedulerName,omitempty" protobuf:"bytes,6,opt,name=schedulerName"`
	// cleanupPodPolicy says which pods are deleted when the job ends.
	// +default="All"
	// +optional
	CleanupPodPolicy v1.CleanPodPolicy `json:"cleanupPodPolicy,omitempty" protobuf:"bytes,7,opt,name=cleanupPodPolicy,casttype=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1.CleanPodPolicy"`
	// RuntimeId is kept and returned, and has no effect.
	// +optional
	RuntimeID string `json:"RuntimeId,omitempty" protobuf:"bytes,8,opt,name=RuntimeId"`
	// runtimeId is another spelling of RuntimeId, and is returned there.
	// +optional
	LowerCaseRuntimeID string `json:"runtimeId,omitempty" protobuf:"bytes,1,opt,name=lowerCaseRuntimeId"`
}

// TFReplicaSpec is one role.
type TFReplicaSpec struct {
	// tfReplicaType names the role.
	// +default="MASTER"
	// +optional
	TFReplicaType TFReplicaType `json:"tfReplicaType,omitempty" protobuf:"bytes,2,opt,name=tfReplicaType,casttype=TFReplicaType"`
	// replicas is the number of pods.
	// +default=1
	// +optional
	Replicas *int32 `json:"replicas,omitempty" protobuf:"varint,3,opt,name=replicas"`
	// tfPort is the port on which each replica listens: the container port named tfjob-port.
	// +default=2222
	// +optional
	TFPort *int32 `json:"tfPort,omitempty" protobuf:"varint,4,opt,name=tfPort"`
	// template describes each pod. Its restartPolicy is the role's, and defaults to Always.
	// A PS without one gets a stock TensorFlow server in tfImage.
	// +optional
	Template *corev1.PodTemplateSpec `json:"template,omitempty" protobuf:"bytes,5,opt,name=template"`
	// IsDefaultPS tells that the template is the stock server's.
	// +optional
	IsDefaultPS bool `json:"IsDefaultPS,omitempty" protobuf:"varint,6,opt,name=IsDefaultPS"`
	// isDefaultPS is another spelling of IsDefaultPS, and is returned there.
	// +optional
	LowerCaseIsDefaultPS bool `json:"isDefaultPS,omitempty" protobuf:"varint,1,opt,name=lowerCaseIsDefaultPS"`
}

// TFReplicaType names a role.
// +enum
type TFReplicaType string

const (
	// Master coordinates training.
	Master TFReplicaType = "MASTER"
	// PS is a parameter server.
	PS TFReplicaType = "PS"
	// Worker does the training.
	Worker TFReplicaType = "WORKER"
	// Chief is the chief of later versions.
	Chief TFReplicaType = "CHIEF"
	// Evaluator is the evaluator of later versions.
	Evaluator TFReplicaType = "EVALUATOR"
)

// TensorBoardSpec says how to run TensorBoard beside the job.
type TensorBoardSpec struct {
	// logDir is the folder that TensorBoard reads.
	// +required
	LogDir string `json:"logDir" protobuf:"bytes,1,opt,name=logDir"`
	// volumes are those of TensorBoard's pod.
	// +listType=atomic
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty" protobuf:"bytes,2,rep,name=volumes"`
	// volumeMounts are those of TensorBoard's container.
	// +listType=atomic
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty" protobuf:"bytes,3,rep,name=volumeMounts"`
	// serviceType is the type of TensorBoard's Service. Without it that is ClusterIP.
	// +optional
	ServiceType corev1.ServiceType `json:"serviceType,omitempty" protobuf:"bytes,4,opt,name=serviceType,casttype=k8s.io/api/core/v1.ServiceType"`
}

// TerminationPolicySpec names the replica whose success is the job's.
type TerminationPolicySpec struct {
	// chief must be replica 0 of the MASTER or CHIEF or, in a job with neither, of WORKER. That is the default.
	// +optional
	Chief *ChiefSpec `json:"chief,omitempty" protobuf:"bytes,1,opt,name=chief"`
}

// ChiefSpec names one replica.
type ChiefSpec struct {
	// replicaName is the replica's role.
	// +required
	ReplicaName string `json:"replicaName" protobuf:"bytes,1,opt,name=replicaName"`
	// replicaIndex is the replica's index, which must be 0.
	// +optional
	ReplicaIndex int32 `json:"replicaIndex" protobuf:"varint,2,opt,name=replicaIndex"`
}
