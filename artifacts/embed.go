// Package artifacts holds the install manifests, as kustomize directories.
package artifacts

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FS holds base, the components that alter it, and one overlay for each component.
//
//go:embed base components overlays
var FS embed.FS

// ObjectMeta marks an object that a server creates for itself as part of the installation.
func ObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/part-of": "training-apiserver"}}
}
