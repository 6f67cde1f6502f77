package runner

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// Key names a job, and any that had its name before.
type Key struct {
	Kind      *kubeflow.JobKind
	Namespace string
	Name      string
}

// JobKey returns the key of a job.
func JobKey(job *kubeflow.Job) Key {
	return Key{Kind: job.JobKind(), Namespace: job.Namespace, Name: job.Name}
}

// OwnerKey returns the key of the job that an object belongs to: by its owner or, for an orphan, by its labels.
func OwnerKey(object metav1.Object) (Key, bool) {
	key := Key{Namespace: object.GetNamespace()}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && strings.HasPrefix(owner.APIVersion, kubeflow.GroupName+"/") {
		key.Kind, key.Name = kubeflow.FindKind(owner.Kind), owner.Name
		return key, key.Kind != nil
	}
	labels := object.GetLabels()
	operator := labels[kubeflow.OperatorNameLabel]
	key.Kind, key.Name = kubeflow.FindKind(strings.TrimSuffix(operator, "-controller")), labels[kubeflow.JobNameLabel]
	if operator == "mpi-operator" {
		key.Kind = kubeflow.MPIJobKind
	}
	return key, key.Kind != nil && key.Name != ""
}

func (k Key) String() string {
	return k.Kind.Name + "/" + k.Namespace + "/" + k.Name
}
