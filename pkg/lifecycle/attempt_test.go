package lifecycle

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// Running jobs hold this digest in their status. If a build computed another
// for the same spec, each of them would restart at its next edit.
func TestRolesDigestIsTheSameInEveryBuild(t *testing.T) {
	worker := kubeflow.Role{Name: kubeflow.Worker}
	worker.Replicas, worker.RestartPolicy = new(int32(2)), kubeflow.RestartPolicyNever
	worker.Template.Spec.Containers = []corev1.Container{{Name: "pytorch", Image: "train"}}
	spec := &kubeflow.JobSpec{Framework: kubeflow.PyTorch, Roles: []kubeflow.Role{worker}}
	spec.ElasticPolicy = &kubeflow.ElasticPolicy{RDZVBackend: kubeflow.RDZVBackendC10D}
	if got, want := rolesDigest(spec), "8c24385d69a6cdc1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
