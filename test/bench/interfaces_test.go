//go:build bench

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
	"github.com/training-apiserver/training-apiserver/pkg/client/clientset/versioned"
)

func (r *rig) writeManifest(job *kubeflow.Job, version string) string {
	text, err := runtime.Encode(install.Codecs.LegacyCodec(install.GroupVersion(version)), job.JobKind().Wrap(job))
	path := filepath.Join(r.TempDir(), "job.json")
	r.must(errors.Join(err, os.WriteFile(path, text, 0o600)))
	return path
}

// Every kind in every version, through the clientset, kubectl and the plugin.
func BenchmarkInterfaces(b *testing.B) {
	for _, kind := range kubeflow.Kinds {
		for _, version := range install.Versions {
			if install.Serves(kind, version) {
				b.Run(kind.Name+"/"+version, func(b *testing.B) { timeInterfaces(newRig(b), kind, version) })
			}
		}
	}
}

func timeInterfaces(r *rig, kind *kubeflow.JobKind, version string) {
	const requests, commands = 101, 5
	clientset := versioned.NewForConfigOrDie(r.config)
	client := map[string]rest.Interface{
		"v2": clientset.KubeflowV2().RESTClient(), "v1": clientset.KubeflowV1().RESTClient(), "v2beta1": clientset.KubeflowV2beta1().RESTClient(),
		"v1alpha2": clientset.KubeflowV1alpha2().RESTClient(), "v1alpha1": clientset.KubeflowV1alpha1().RESTClient(),
	}[version]
	send := func(request *rest.Request) {
		_, err := request.UseProtobufAsDefault().Namespace(namespace).Resource(kind.Resource()).Do(r.Context()).Get()
		r.must(err)
	}
	name := func(i int) string { return fmt.Sprintf("%s-%s-%d", kind.Framework, version, i) }
	var bodies []runtime.Object
	var files []string
	for i := range requests + commands {
		job := r.newJob(kind, name(i), 4, "suspend: true")
		if i >= requests {
			files = append(files, r.writeManifest(job, version))
		}
		body, err := install.ToVersion(job, version)
		r.must(err)
		bodies = append(bodies, body)
	}
	r.median("create", requests, func(i int) { send(client.Post().Body(bodies[i])) })
	r.median("get", requests, func(i int) { send(client.Get().Name(name(i))) })
	r.median("kubectl-apply", commands, func(i int) { r.run("kubectl", "apply", "-f", files[i]) })
	r.median("kubectl-get", commands, func(i int) { r.run("kubectl", "get", "-f", files[i]) })
	r.median("plugin-status", commands, func(i int) { r.run("kubectl-train", "status", name(i)) })
	r.median("plugin-validate", commands, func(i int) { r.run("kubectl-train", "validate", files[i]) })
}

func BenchmarkOfflinePlugin(b *testing.B) {
	sizes(b, 100, func(r *rig, workers int) {
		file := r.writeManifest(r.newJob(kubeflow.TFJobKind, "offline", workers, ""), "v1")
		r.median("validate", 9, func(int) { r.run("kubectl-train", "validate", file) })
		r.median("convert", 9, func(int) { r.run("kubectl-train", "convert", file, "--to", "v2") })
		r.median("render", 9, func(int) { r.run("kubectl-train", "render", file) })
	})
}

// From the start of the command until a replica's first line shows.
func BenchmarkLocalMode(b *testing.B) {
	r := newRig(b)
	job := r.newJob(kubeflow.TFJobKind, "local", 2, "")
	job.Spec.Roles[0].Template.Spec.Containers[0].Command = []string{"echo", "first-line"}
	file := r.writeManifest(job, "v2")
	var times []time.Duration
	for range 5 {
		command := exec.CommandContext(r.Context(), "kubectl-train", "run", "--local", file)
		output, err := command.StdoutPipe()
		start := time.Now()
		r.must(errors.Join(err, command.Start()))
		var first time.Duration
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if first == 0 && strings.Contains(lines.Text(), "first-line") {
				first = time.Since(start)
			}
		}
		if r.must(command.Wait()); first == 0 {
			r.Fatal("no replica printed its line")
		}
		times = append(times, first)
	}
	slices.Sort(times)
	r.ReportMetric(float64(times[len(times)/2].Milliseconds()), "first-replica-ms")
}
