package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/validation"
)

var strictDecoder = install.Codecs.DecoderToVersion(
	json.NewSerializerWithOptions(json.DefaultMetaFactory, install.Scheme, install.Scheme, json.SerializerOptions{Strict: true}),
	runtime.InternalGroupVersioner)

// Versions lists the versions in which a kind is served.
func Versions(kind *kubeflow.JobKind) []string {
	return slices.DeleteFunc(slices.Clone(install.Versions), func(version string) bool { return !install.Serves(kind, version) })
}

// JobKind is the kind of job that the document means, however it spells it, or nil for any other object.
func (d *Document) JobKind() *kubeflow.JobKind {
	if kind := kubeflow.FindKind(d.Kind); kind != nil || d.GroupVersionKind().Group != kubeflow.GroupName {
		return kind
	}
	var names []string
	for _, kind := range kubeflow.Kinds {
		names = append(names, kind.Name)
	}
	return kubeflow.FindKind(closest(strings.TrimSpace(norm.NFKC.String(d.Kind)), names, 1))
}

// Job decodes and checks a document that has a JobKind, with the code that the server does it with.
func (d *Document) Job() (job *kubeflow.Job, warnings, faults Faults) {
	kind, gvk := d.JobKind(), d.GroupVersionKind()
	if d.Kind != kind.Name {
		return nil, nil, Faults{d.Fault("kind", fmt.Sprintf("Unsupported value: %q: did you mean %q?", d.Kind, kind.Name))}
	}
	if versions := Versions(kind); gvk.Group != kubeflow.GroupName || !slices.Contains(versions, gvk.Version) {
		return nil, nil, Faults{d.Fault("apiVersion", fmt.Sprintf("Unsupported value: %q: write %s/VERSION, where %s has the versions %s",
			d.APIVersion, kubeflow.GroupName, kind.Name, strings.Join(versions, ", ")))}
	}
	job, err := decode(d.JSON)
	if err != nil {
		if faults = d.misfits(d.JSON, typeOf(gvk), nil); len(faults) == 0 {
			faults = Faults{d.Fault("", err.Error())}
		}
	}
	if job == nil {
		return nil, nil, faults
	}
	invalid, advice := validation.Check(job, gvk.Version)
	for _, fault := range invalid[:min(len(invalid), maxFaults)] {
		faults = append(faults, d.Fault(fault.Field, fault.ErrorBody()))
	}
	for _, text := range advice {
		path, _, _ := strings.Cut(strings.Replace(text, ":", " ", 1), " ")
		warning := d.Fault(path, "warning: "+text)
		warning.Field = ""
		warnings = append(warnings, warning)
	}
	return job, warnings, faults
}

// decode returns both a job and an error if only unknown fields are wrong.
func decode(data []byte) (*kubeflow.Job, error) {
	object, _, err := strictDecoder.Decode(data, nil, nil)
	if job, ok := object.(kubeflow.Object); ok {
		return job.AsJob(), err
	}
	return nil, err
}

func typeOf(gvk schema.GroupVersionKind) reflect.Type {
	return install.Scheme.KnownTypes(gvk.GroupVersion())[gvk.Kind]
}
