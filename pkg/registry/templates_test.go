package registry

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func TestOnlyTextThatKubernetesIgnoresSharesAVerdict(t *testing.T) {
	shapeWith := func(namespace string, edit func(*corev1.Container)) shape {
		role := &kubeflow.Role{Name: kubeflow.Worker}
		role.Template.Spec.Containers = []corev1.Container{{Image: "train", Env: []corev1.EnvVar{{Name: "RATE", Value: "0.1"}}}}
		edit(&role.Template.Spec.Containers[0])
		return shapeOf(namespace, role)
	}
	base := shapeWith("a", func(*corev1.Container) {})
	for name, test := range map[string]struct {
		edit   func(*corev1.Container)
		shared bool
	}{
		"arguments":         {func(c *corev1.Container) { c.Command, c.Args = []string{"python"}, []string{"--seed=1"} }, true},
		"a variable's text": {func(c *corev1.Container) { c.Env[0].Value = "0.2" }, true},
		"an empty variable": {func(c *corev1.Container) { c.Env[0].Value = "" }, false},
		"a variable's name": {func(c *corev1.Container) { c.Env[0].Name = "A=B" }, false},
		"a pull policy":     {func(c *corev1.Container) { c.ImagePullPolicy = "Sometimes" }, false},
	} {
		if shared := shapeWith("a", test.edit) == base; shared != test.shared {
			t.Errorf("%s: the verdict is shared: %t, want %t", name, shared, test.shared)
		}
	}
	if shapeWith("b", func(*corev1.Container) {}) == base {
		t.Error("namespaces share a verdict, though their Pod Security levels may differ")
	}
}
