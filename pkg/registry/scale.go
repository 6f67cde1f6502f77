package registry

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// AddScaleToScheme registers the type of the scale subresource. It is its own internal version.
func AddScaleToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
	scheme.AddKnownTypes(schema.GroupVersion{Group: autoscalingv1.GroupName, Version: runtime.APIVersionInternal}, &autoscalingv1.Scale{})
}

// scaleREST reads and sets the number of workers. A write is an update of the job, under all its rules.
type scaleREST struct {
	store *genericregistry.Store
}

func (scaleREST) New() runtime.Object { return &autoscalingv1.Scale{} }

// Destroy leaves the shared store to the main resource.
func (scaleREST) Destroy() {}

func (scaleREST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return autoscalingv1.SchemeGroupVersion.WithKind("Scale")
}

func (r scaleREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	job, err := r.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return scaleOf(job), nil
}

func (r scaleREST) Update(ctx context.Context, name string, update rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	validate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	validateScale := func(ctx context.Context, job, old runtime.Object) error {
		return validate(ctx, scaleOf(job), scaleOf(old))
	}
	job, _, err := r.store.Update(ctx, name, scaleUpdate{update}, nil, validateScale, false, options)
	if err != nil {
		return nil, false, err
	}
	return scaleOf(job), false, nil
}

func scaleOf(object runtime.Object) *autoscalingv1.Scale {
	job := asJob(object)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: job.Name, Namespace: job.Namespace, UID: job.UID,
			ResourceVersion: job.ResourceVersion, CreationTimestamp: job.CreationTimestamp,
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(job.Spec.Role(kubeflow.Worker).Count())},
		Status: autoscalingv1.ScaleStatus{Replicas: job.Status.Roles[kubeflow.Worker].Active, Selector: job.RoleSelector(kubeflow.Worker)},
	}
}

// scaleUpdate turns an update of a Scale into one of its job.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
}

func (u scaleUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	// An apply to a job that does not exist comes with an empty one.
	if asJob(old).UID == "" {
		return nil, apierrors.NewBadRequest("only a job that exists can be scaled")
	}
	updated, err := u.UpdatedObjectInfo.UpdatedObject(ctx, scaleOf(old))
	if err != nil {
		return nil, err
	}
	scale, object := updated.(*autoscalingv1.Scale), old.DeepCopyObject()
	job := asJob(object)
	workers := job.Spec.Role(kubeflow.Worker)
	if workers == nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s %s has no worker role to scale", job.JobKind().Name, job.Name))
	}
	workers.Replicas, job.ResourceVersion = &scale.Spec.Replicas, scale.ResourceVersion
	return object, nil
}
