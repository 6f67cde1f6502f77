package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

var oldestKubernetes = version.MajorMinor(1, 34)

// checkRights comes first, since a command that stops halfway for want of a right leaves jobs unattended.
func (c *cluster) checkRights(ctx context.Context) error {
	review, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking the cluster about your rights: %w", err)
	}
	if !review.Status.Allowed {
		return errors.New("this command needs the rights of cluster-admin; nothing was changed")
	}
	return nil
}

// chooseLayout lays the given flags over the installed layout, or over fresh if there is none,
// and returns the result if the cluster can take it.
func (c *cluster) chooseLayout(ctx context.Context, fresh layout, given *pflag.FlagSet, g *group) (*layout, error) {
	recorded, err := c.recordedLayout(ctx)
	if err != nil {
		return nil, err
	}
	l := fresh
	if recorded != nil {
		l = *recorded
		l.PreferV1 = l.PreferV1 || fresh.PreferV1
	}
	if err := l.override(given); err != nil {
		return nil, err
	}
	var faults, conflicts []string
	l.versions, conflicts = g.free()
	switch {
	case !slices.Contains(l.versions, storageVersion):
		faults = append(faults, fmt.Sprintf("version %s, which the controller needs, is taken by %s",
			storageVersion, strings.Join(g.taken[storageVersion], ", ")))
	case len(conflicts) > 0 && !l.FreeVersions:
		faults = append(faults, fmt.Sprintf("serving every version would hide other resources (%s). Add --free-versions to serve only %s",
			strings.Join(conflicts, "; "), strings.Join(l.versions, ", ")))
	}
	if recorded == nil && len(g.ours) > 0 {
		faults = append(faults, "the present installation was made with kustomize, and its settings would be lost: "+
			"upgrade it with kustomize, or run `kubectl train uninstall` first, which keeps the jobs")
	}
	for _, check := range []func(context.Context, *layout) (string, error){c.checkRelease, c.checkAggregation, c.checkNamespaces, c.checkStorage} {
		fault, err := check(ctx, &l)
		if err != nil {
			return nil, fmt.Errorf("checking the cluster: %w", err)
		} else if fault != "" {
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		return nil, fmt.Errorf("nothing was changed, because:%s", bullets(faults))
	}
	c.sayList("Leaving these versions to their present users", conflicts)
	return &l, nil
}

func (c *cluster) checkRelease(context.Context, *layout) (string, error) {
	info, err := c.kube.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	release, err := version.ParseGeneric(info.GitVersion)
	if err != nil || release.AtLeast(oldestKubernetes) {
		return "", err
	}
	return fmt.Sprintf("the cluster runs Kubernetes %s: upgrade it to %s or later", info.GitVersion, oldestKubernetes), nil
}

func (c *cluster) checkAggregation(ctx context.Context, _ *layout) (string, error) {
	settings, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if ignoreNotFound(err) != nil || settings.Data["requestheader-client-ca-file"] != "" {
		return "", err
	}
	return "the aggregation layer is off: start kube-apiserver with --requestheader-client-ca-file and --proxy-client-cert-file", nil
}

func (c *cluster) checkNamespaces(ctx context.Context, l *layout) (string, error) {
	own, err := c.kube.CoreV1().Namespaces().Get(ctx, systemNamespace, metav1.GetOptions{})
	switch {
	case ignoreNotFound(err) != nil:
		return "", err
	case own.DeletionTimestamp != nil:
		return fmt.Sprintf("namespace %s is being deleted: wait until it is gone", systemNamespace), nil
	case l.WatchNamespace == "":
		return "", nil
	}
	if _, err := c.kube.CoreV1().Namespaces().Get(ctx, l.WatchNamespace, metav1.GetOptions{}); err != nil {
		return fmt.Sprintf("--watch-namespace: create namespace %q first", l.WatchNamespace), ignoreNotFound(err)
	}
	return "", nil
}

func (c *cluster) checkStorage(ctx context.Context, l *layout) (string, error) {
	claims, err := c.kube.CoreV1().PersistentVolumeClaims(systemNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, claim := range claims.Items {
		embedded, external := claim.Name == claimName, strings.HasPrefix(claim.Name, "data-"+etcdName)
		if embedded && l.HA || external && !l.HA {
			return fmt.Sprintf("the jobs are in volume claim %s, which a layout with --ha=%t does not use: "+
				"run `kubectl train` backup, uninstall --delete-data, install and restore, in that order", claim.Name, l.HA), nil
		} else if embedded || external {
			return "", nil
		}
	}
	classes, err := c.kube.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, class := range classes.Items {
		if class.Name == l.StorageClass || l.StorageClass == "" && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return "", nil
		}
	}
	volumes, err := c.kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, volume := range volumes.Items {
		if volume.Status.Phase == corev1.VolumeAvailable && volume.Spec.StorageClassName == l.StorageClass {
			return "", nil
		}
	}
	if l.StorageClass != "" {
		return fmt.Sprintf("--storage-class: there is no class %q; `kubectl get storageclass` lists them", l.StorageClass), nil
	}
	return "the store needs a volume, and there is neither a default StorageClass nor a free PersistentVolume: add one, or give --storage-class", nil
}
