package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

// storageVersion has every field of every kind, and is always served.
const storageVersion = "v2"

// group is who serves what in kubeflow.org.
type group struct {
	// jobCRDs are the resources of the operators that we replace, each at a version that it serves.
	jobCRDs []schema.GroupVersionResource
	// taken names, by version, whatever else an APIService of ours would hide.
	taken map[string][]string
	// ours are the versions that are registered to our server.
	ours []string
}

func jobResource(kind *kubeflow.JobKind, version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: kubeflow.GroupName, Version: version, Resource: kind.Resource()}
}

func (c *cluster) surveyGroup(ctx context.Context) (*group, error) {
	g := &group{taken: map[string][]string{}}
	// Schemas are large, so only the group's own CRDs are read in full.
	names, err := c.metadata.Resource(crds).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing CRDs: %w", err)
	}
	for _, item := range names.Items {
		if schema.ParseGroupResource(item.Name).Group != kubeflow.GroupName {
			continue
		}
		crd, err := c.objects.Resource(crds).Get(ctx, item.Name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading CRD %s: %w", item.Name, err)
		} else if err == nil {
			if err := g.addCRD(crd); err != nil {
				return nil, err
			}
		}
	}
	registered, err := c.objects.Resource(apiServices).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing APIServices: %w", err)
	}
	for _, item := range registered.Items {
		version := versionOf(item.GetName())
		service, _, _ := unstructured.NestedMap(item.Object, "spec", "service")
		switch {
		case item.GetName() != version+"."+kubeflow.GroupName || service == nil:
		case service["name"] == apiServerName && service["namespace"] == systemNamespace:
			g.ours = append(g.ours, version)
		default:
			g.taken[version] = append(g.taken[version], fmt.Sprintf("the server at %s/%s", service["namespace"], service["name"]))
		}
	}
	return g, nil
}

func (g *group) addCRD(crd *unstructured.Unstructured) error {
	var served []string
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, entry := range versions {
		if version, _ := entry.(fields); version["served"] == true && version["storage"] == true {
			served = slices.Insert(served, 0, fmt.Sprint(version["name"]))
		} else if version["served"] == true {
			served = append(served, fmt.Sprint(version["name"]))
		}
	}
	kind := kubeflow.FindKind(schema.ParseGroupResource(crd.GetName()).Resource)
	switch {
	case kind == nil:
		for _, version := range served {
			g.taken[version] = append(g.taken[version], crd.GetName())
		}
	case len(served) == 0:
		return fmt.Errorf("CRD %s serves no version, so its jobs cannot be read: serve one, or delete the CRD", crd.GetName())
	default:
		g.jobCRDs = append(g.jobCRDs, jobResource(kind, served[0]))
	}
	return nil
}

// free returns the versions that we can serve without hiding anything, and a line on each of the others.
func (g *group) free() (versions, conflicts []string) {
	for _, version := range install.Versions {
		if users := g.taken[version]; len(users) > 0 {
			conflicts = append(conflicts, fmt.Sprintf("%s/%s: %s", kubeflow.GroupName, version, strings.Join(users, ", ")))
		} else {
			versions = append(versions, version)
		}
	}
	return versions, conflicts
}

func (g *group) jobCRDNames() string {
	var names []string
	for _, resource := range g.jobCRDs {
		names = append(names, resource.GroupResource().String())
	}
	return strings.Join(names, ", ")
}
