package kubeflow

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kinds lists every kind of job.
var Kinds = []*JobKind{TFJobKind, PyTorchJobKind, MPIJobKind, XGBoostJobKind, JAXJobKind, PaddleJobKind}

// The frameworks.
const (
	TensorFlow Framework = "tensorflow"
	PyTorch    Framework = "pytorch"
	MPI        Framework = "mpi"
	XGBoost    Framework = "xgboost"
	JAX        Framework = "jax"
	Paddle     Framework = "paddle"
)

// The kinds.
var (
	TFJobKind = &JobKind{
		Name: "TFJob", Framework: TensorFlow, Roles: []RoleName{Chief, Master, PS, Worker, Evaluator},
		Container: "tensorflow", PortName: "tfjob-port", Port: 2222, RestartPolicy: RestartPolicyNever,
		New: func() Object { return &TFJob{} }, NewList: func() runtime.Object { return &TFJobList{} },
	}
	PyTorchJobKind = &JobKind{
		Name: "PyTorchJob", Framework: PyTorch, Roles: []RoleName{Master, Worker},
		Container: "pytorch", PortName: "pytorchjob-port", Port: 23456, RestartPolicy: RestartPolicyOnFailure,
		New: func() Object { return &PyTorchJob{} }, NewList: func() runtime.Object { return &PyTorchJobList{} },
	}
	MPIJobKind = &JobKind{
		Name: "MPIJob", Framework: MPI, Roles: []RoleName{Launcher, Worker},
		Container: "mpi", RestartPolicy: RestartPolicyNever,
		New: func() Object { return &MPIJob{} }, NewList: func() runtime.Object { return &MPIJobList{} },
	}
	XGBoostJobKind = &JobKind{
		Name: "XGBoostJob", Framework: XGBoost, Roles: []RoleName{Master, Worker},
		Container: "xgboost", PortName: "xgboostjob-port", Port: 9999, RestartPolicy: RestartPolicyNever,
		New: func() Object { return &XGBoostJob{} }, NewList: func() runtime.Object { return &XGBoostJobList{} },
	}
	JAXJobKind = &JobKind{
		Name: "JAXJob", Framework: JAX, Roles: []RoleName{Worker},
		Container: "jax", PortName: "jaxjob-port", Port: 6666, RestartPolicy: RestartPolicyNever,
		New: func() Object { return &JAXJob{} }, NewList: func() runtime.Object { return &JAXJobList{} },
	}
	PaddleJobKind = &JobKind{
		Name: "PaddleJob", Framework: Paddle, Roles: []RoleName{Master, Worker},
		Container: "paddle", PortName: "master", Port: 36543, RestartPolicy: RestartPolicyOnFailure,
		New: func() Object { return &PaddleJob{} }, NewList: func() runtime.Object { return &PaddleJobList{} },
	}
)

// TFJob is a Job that runs TensorFlow.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type TFJob Job

// AsJob implements Object.
func (j *TFJob) AsJob() *Job { return (*Job)(j) }

// TFJobList is a list of TFJobs.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type TFJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []TFJob
}

// PyTorchJob is a Job that runs PyTorch.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type PyTorchJob Job

// AsJob implements Object.
func (j *PyTorchJob) AsJob() *Job { return (*Job)(j) }

// PyTorchJobList is a list of PyTorchJobs.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type PyTorchJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []PyTorchJob
}

// MPIJob is a Job that runs MPI.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type MPIJob Job

// AsJob implements Object.
func (j *MPIJob) AsJob() *Job { return (*Job)(j) }

// MPIJobList is a list of MPIJobs.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type MPIJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []MPIJob
}

// XGBoostJob is a Job that runs XGBoost.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type XGBoostJob Job

// AsJob implements Object.
func (j *XGBoostJob) AsJob() *Job { return (*Job)(j) }

// XGBoostJobList is a list of XGBoostJobs.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type XGBoostJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []XGBoostJob
}

// JAXJob is a Job that runs JAX.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type JAXJob Job

// AsJob implements Object.
func (j *JAXJob) AsJob() *Job { return (*Job)(j) }

// JAXJobList is a list of JAXJobs.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type JAXJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []JAXJob
}

// PaddleJob is a Job that runs Paddle.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type PaddleJob Job

// AsJob implements Object.
func (j *PaddleJob) AsJob() *Job { return (*Job)(j) }

// PaddleJobList is a list of PaddleJobs.
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type PaddleJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []PaddleJob
}
