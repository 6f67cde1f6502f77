// Package install brings every version of every kind together in one scheme.
package install

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1alpha1"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1alpha2"
	v2 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v2"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v2beta1"
)

var (
	// Versions lists the versions of the group, the preferred one first.
	Versions = []string{"v2", "v1", "v2beta1", "v1alpha2", "v1alpha1"}
	// Scheme knows the internal types and every version.
	Scheme = NewScheme(Versions)
	// Codecs encode and decode what Scheme knows.
	Codecs = serializer.NewCodecFactory(Scheme)
)

// NewScheme returns a scheme with all versions, which prefers them in the given order.
func NewScheme(priority []string) *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(kubeflow.AddToScheme,
		v2.AddToScheme, v1.AddToScheme, v2beta1.AddToScheme, v1alpha2.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	var versions []schema.GroupVersion
	for _, version := range priority {
		versions = append(versions, GroupVersion(version))
	}
	utilruntime.Must(scheme.SetVersionPriority(versions...))
	return scheme
}

// GroupVersion qualifies a version with the group.
func GroupVersion(version string) schema.GroupVersion {
	return schema.GroupVersion{Group: kubeflow.GroupName, Version: version}
}

// Serves reports whether the kind exists in the version.
func Serves(kind *kubeflow.JobKind, version string) bool {
	return Scheme.Recognizes(GroupVersion(version).WithKind(kind.Name))
}

// Dialect says how a version that has the kind differs from v2. It is nil for v2.
func Dialect(kind *kubeflow.JobKind, version string) *kubeflow.Dialect {
	switch version {
	case "v1":
		return v1.Dialects()[kind]
	case "v2beta1":
		return v2beta1.Dialect()
	case "v1alpha2":
		return v1alpha2.Dialect()
	case "v1alpha1":
		return v1alpha1.Dialect()
	}
	return nil
}

// ToVersion converts a job to a version that has its kind. The result shares memory with the job.
func ToVersion(job *kubeflow.Job, version string) (runtime.Object, error) {
	return Scheme.UnsafeConvertToVersion(job.JobKind().Wrap(job), GroupVersion(version))
}

// ToJob converts a job of any version, without defaulting it. The result shares memory with the object.
func ToJob(object runtime.Object) (*kubeflow.Job, error) {
	internal, err := Scheme.UnsafeConvertToVersion(object, kubeflow.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	job, ok := internal.(kubeflow.Object)
	if !ok {
		return nil, runtime.NewNotRegisteredErrForTarget(Scheme.Name(), reflect.TypeOf(object), kubeflow.SchemeGroupVersion)
	}
	return job.AsJob(), nil
}
