// Package lifecycletest builds jobs for tests, and plays the kubelet to their pods.
package lifecycletest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

// Job returns the job "j" with a v2 spec, given as the inside of a YAML flow mapping, as a server would store it.
// In the spec, POD stands for a template with one container, and SIDECAR for one with two.
func Job(kind *kubeflow.JobKind, spec string) *kubeflow.Job {
	main := "{name: " + kind.Container + ", image: train}"
	spec = strings.NewReplacer(
		"POD", "template: {spec: {containers: ["+main+"]}}",
		"SIDECAR", "template: {spec: {containers: ["+main+", {name: proxy, image: proxy}]}}",
	).Replace(spec)
	manifest := fmt.Sprintf("apiVersion: kubeflow.org/v2\nkind: %s\nmetadata: {name: j, namespace: ns, uid: job-uid, generation: 1}\nspec: {%s}", kind.Name, spec)
	object, err := runtime.Decode(install.Codecs.UniversalDecoder(), []byte(manifest))
	if err != nil {
		panic(fmt.Errorf("%w in\n%s", err, manifest))
	}
	return object.(kubeflow.Object).AsJob()
}

// Roles returns the roles of a usual job of the kind, for Job: its leader, if it
// has one, and so many workers. Each role gets the fields, which must hold a template.
func Roles(kind *kubeflow.JobKind, workers int, fields string) string {
	roles := fmt.Sprintf("worker: {replicas: %d, %s}", workers, fields)
	if leader := kind.Roles[0]; leader != kubeflow.Worker {
		roles += fmt.Sprintf(", %s: {%s}", leader, fields)
	}
	return roles
}
