package admin

import (
	"context"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

// ownerKey is a job as an owner reference names it. The name is part of it
// because a job copied with `kubectl get -o yaml` has its model's annotations.
type ownerKey struct {
	name string
	uid  types.UID
}

func (d *dependent) keyOf(owner metav1.OwnerReference) ownerKey {
	return ownerKey{jobName(owner.Kind, d.Namespace, owner.Name), owner.UID}
}

// heirs maps each job in the store, and each job that one was imported from, to the job in the store.
func (c *cluster) heirs(ctx context.Context) (map[ownerKey]savedJob, error) {
	objects, err := c.listJobs(ctx, ourResources()...)
	if err != nil {
		return nil, err
	}
	heirs := map[ownerKey]savedJob{}
	for _, object := range objects {
		job, err := load(object)
		if err != nil {
			return nil, err
		}
		heirs[ownerKey{job.String(), job.UID}] = job
		if former := job.Annotations[importedFromAnnotation]; former != "" {
			heirs[ownerKey{job.String(), types.UID(former)}] = job
		}
	}
	return heirs, nil
}

// attach gives each detached object to the heir of its former owner, if the store has one.
func (c *cluster) attach(ctx context.Context, served []string) error {
	found, err := c.dependents(ctx)
	found = slices.DeleteFunc(found, func(d *dependent) bool { return len(formerOwners(&d.ObjectMeta)) == 0 })
	if err != nil || len(found) == 0 {
		return err
	}
	heirs, err := c.heirs(ctx)
	if err != nil {
		return err
	}
	return forEach(ctx, found, func(ctx context.Context, d *dependent) error {
		if heir, ok := heirs[d.keyOf(d.jobs()[0])]; ok && d.isWorkload() && !heir.Status.Finished() {
			return c.remove(ctx, d.resource, d.Namespace, d.Name)
		}
		return c.edit(ctx, d, func(d *dependent) {
			for _, former := range formerOwners(&d.ObjectMeta) {
				if heir, ok := heirs[d.keyOf(former)]; ok {
					d.bequeath(former, heir.Job, served)
				}
			}
		})
	})
}

// bequeath hands the object from a former owner to its heir.
func (d *dependent) bequeath(former metav1.OwnerReference, heir *kubeflow.Job, served []string) {
	owner := former
	owner.UID = heir.UID
	if !slices.Contains(served, path.Base(owner.APIVersion)) {
		owner.APIVersion = install.GroupVersion(storageVersion).String()
	}
	others := without(formerOwners(&d.ObjectMeta), former)
	setFormerOwners(&d.ObjectMeta, others)
	controlled := owner.Controller != nil && *owner.Controller
	switch {
	case slices.ContainsFunc(d.OwnerReferences, func(present metav1.OwnerReference) bool { return present.UID == owner.UID }):
	case controlled && metav1.GetControllerOfNoCopy(d) != nil: // Someone else has taken it since.
	case controlled && d.adoptable(owner) && !heir.Status.Finished():
		// The controller adopts it, and so puts its finalizer on a pod. Until then the object stays detached.
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, kubeflow.AdoptAnnotation, string(heir.UID))
		setFormerOwners(&d.ObjectMeta, append(others, owner))
	default:
		delete(d.Annotations, kubeflow.AdoptAnnotation)
		d.OwnerReferences = append(d.OwnerReferences, owner)
		if controlled && slices.Contains(controllerMade, d.resource.Resource) {
			d.Labels = labels.Merge(heir.PodLabels(), d.Labels)
		}
	}
}

// controllerMade are the resources that the controller keeps up to date, and sees only if they carry a job's labels.
var controllerMade = []string{
	"services", "configmaps", "secrets", "serviceaccounts", "roles", "rolebindings", "podgroups", "horizontalpodautoscalers",
}
