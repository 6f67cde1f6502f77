package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// formerOwnersAnnotation holds an object's owner references to jobs, out of the garbage collector's sight.
const formerOwnersAnnotation = "training.kubeflow.org/former-owners"

// dependent is an object that a job owns, or did until it was detached.
type dependent struct {
	resource schema.GroupVersionResource
	metav1.ObjectMeta
}

func isJob(owner metav1.OwnerReference) bool {
	return strings.HasPrefix(owner.APIVersion, kubeflow.GroupName+"/") && kubeflow.FindKind(owner.Kind) != nil
}

// formerOwners reads formerOwnersAnnotation. Anyone can write it, so only references to jobs count.
func formerOwners(object *metav1.ObjectMeta) []metav1.OwnerReference {
	var owners []metav1.OwnerReference
	_ = json.Unmarshal([]byte(object.Annotations[formerOwnersAnnotation]), &owners)
	return slices.DeleteFunc(owners, func(owner metav1.OwnerReference) bool { return !isJob(owner) })
}

func setFormerOwners(object *metav1.ObjectMeta, owners []metav1.OwnerReference) {
	if len(owners) == 0 {
		delete(object.Annotations, formerOwnersAnnotation)
	} else {
		metav1.SetMetaDataAnnotation(object, formerOwnersAnnotation, string(toJSON(owners)))
	}
}

// jobs returns the jobs that own the object or did.
func (d *dependent) jobs() []metav1.OwnerReference {
	owners := formerOwners(&d.ObjectMeta)
	for _, owner := range d.OwnerReferences {
		if isJob(owner) {
			owners = append(without(owners, owner), owner)
		}
	}
	return owners
}

func without(owners []metav1.OwnerReference, owner metav1.OwnerReference) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(owners), func(other metav1.OwnerReference) bool { return other.UID == owner.UID })
}

// disown moves the chosen references to jobs into formerOwnersAnnotation.
func disown(object *metav1.ObjectMeta, chosen func(metav1.OwnerReference) bool) {
	for _, owner := range object.OwnerReferences {
		if isJob(owner) && chosen(owner) {
			object.OwnerReferences = without(object.OwnerReferences, owner)
			setFormerOwners(object, append(without(formerOwners(object), owner), owner))
		}
	}
}

// adoptable reports whether the controller takes the object over by itself, once it is marked.
func (d *dependent) adoptable(owner metav1.OwnerReference) bool {
	return (d.resource == pods || d.resource == services) && d.Labels[kubeflow.JobNameLabel] == owner.Name
}

// dependents searches every kind, since users too hang things such as volume claims on their jobs.
func (c *cluster) dependents(ctx context.Context) ([]*dependent, error) {
	lists, err := c.kube.Discovery().ServerPreferredNamespacedResources()
	// The garbage collector cannot reach a group that is down either.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	var lock sync.Mutex
	var found []*dependent
	err = forEach(ctx, slices.Collect(maps.Keys(resources)), func(ctx context.Context, resource schema.GroupVersionResource) error {
		if resource.Resource == "events" {
			return nil
		}
		err := c.eachMetadata(ctx, resource, func(object *metav1.ObjectMeta) {
			if d := (&dependent{resource, *object}); len(d.jobs()) > 0 {
				d.ManagedFields = nil
				lock.Lock()
				defer lock.Unlock()
				found = append(found, d)
			}
		})
		if apierrors.IsNotFound(err) || resource.Group == kubeflow.GroupName && apierrors.IsServiceUnavailable(err) {
			return nil
		}
		return err
	})
	return found, err
}

func (c *cluster) eachMetadata(ctx context.Context, resource schema.GroupVersionResource, visit func(*metav1.ObjectMeta)) error {
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.metadata.Resource(resource).List(ctx, options)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(&object.(*metav1.PartialObjectMetadata).ObjectMeta)
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	return nil
}

// edit changes an object's metadata, and starts over if someone else writes first.
func (c *cluster) edit(ctx context.Context, d *dependent, change func(*dependent)) error {
	before := &d.ObjectMeta
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if before == nil {
			latest, err := c.metadata.Resource(d.resource).Namespace(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			before = &latest.ObjectMeta
		}
		after := &dependent{d.resource, *before.DeepCopy()}
		change(after)
		patch := metadataPatch(before, &after.ObjectMeta)
		before = nil
		if patch == nil {
			return nil
		}
		return c.patch(ctx, d.resource, d.Namespace, d.Name, patch)
	})
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("updating %s %s/%s: %w", d.resource.Resource, d.Namespace, d.Name, err)
	}
	return nil
}

// metadataPatch returns a conditional merge patch, or nil if nothing differs.
func metadataPatch(before, after *metav1.ObjectMeta) fields {
	if slices.Equal(toJSON(before), toJSON(after)) {
		return nil
	}
	annotations := fields{}
	for key := range before.Annotations {
		annotations[key] = nil
	}
	for key, value := range after.Annotations {
		annotations[key] = value
	}
	return fields{"metadata": fields{
		"resourceVersion": before.ResourceVersion, "labels": after.Labels, "annotations": annotations,
		"ownerReferences": after.OwnerReferences, "finalizers": after.Finalizers,
	}}
}

// detach takes the chosen owner references off every dependent, so that losing the job does not delete it.
func (c *cluster) detach(ctx context.Context, chosen func(*dependent, metav1.OwnerReference) bool) error {
	found, err := c.dependents(ctx)
	if err != nil {
		return err
	}
	return forEach(ctx, found, func(ctx context.Context, d *dependent) error {
		return c.edit(ctx, d, func(d *dependent) {
			for _, owner := range d.OwnerReferences {
				// With the mark, a store that still has the job gets its pods back however it is installed.
				if isJob(owner) && chosen(d, owner) && d.adoptable(owner) {
					metav1.SetMetaDataAnnotation(&d.ObjectMeta, kubeflow.AdoptAnnotation, string(owner.UID))
				}
			}
			disown(&d.ObjectMeta, func(owner metav1.OwnerReference) bool { return chosen(d, owner) })
		})
	})
}

// releasePods takes our finalizer off the chosen pods, and returns how many detached pods were chosen.
func (c *cluster) releasePods(ctx context.Context, chosen func(*metav1.ObjectMeta) bool) (detached int, err error) {
	var held []*dependent
	err = c.eachMetadata(ctx, pods, func(pod *metav1.ObjectMeta) {
		if chosen(pod) && len(formerOwners(pod)) > 0 {
			detached++
		}
		if chosen(pod) && slices.Contains(pod.Finalizers, kubeflow.PodFinalizer) {
			held = append(held, &dependent{pods, *pod})
		}
	})
	if err != nil {
		return 0, err
	}
	return detached, forEach(ctx, held, func(ctx context.Context, pod *dependent) error {
		return c.edit(ctx, pod, func(pod *dependent) {
			pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(name string) bool { return name == kubeflow.PodFinalizer })
		})
	})
}
