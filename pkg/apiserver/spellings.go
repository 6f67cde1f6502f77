package apiserver

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/warning"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
)

// respellings are the fields under spec that are accepted in one place and returned in another.
var respellings = map[string]map[string][]string{
	"v1": {
		"cleanPodPolicy":          {"runPolicy", "cleanPodPolicy"},
		"backoffLimit":            {"runPolicy", "backoffLimit"},
		"activeDeadlineSeconds":   {"runPolicy", "activeDeadlineSeconds"},
		"ttlSecondsAfterFinished": {"runPolicy", "ttlSecondsAfterFinished"},
	},
	"v1alpha2": {"ttlSecondsAfterFinishing": {"ttlSecondsAfterFinished"}},
}

// spelling is the path at which a field is given, and the one at which it is returned.
type spelling struct{ from, to []string }

// processCount is a number where it is given, and text where it is returned.
var processCount = spelling{[]string{"spec", "elasticPolicy", "nProcPerNode"}, []string{"spec", "nprocPerNode"}}

func otherSpellings(patch map[string]any, kind *kubeflow.JobKind, version string) (found []spelling) {
	spec, _ := patch["spec"].(map[string]any)
	for from, to := range respellings[version] {
		if _, given := spec[from]; given {
			found = append(found, spelling{[]string{"spec", from}, append([]string{"spec"}, to...)})
		}
	}
	if kind == kubeflow.PyTorchJobKind && has(patch, processCount.from) {
		found = append(found, processCount)
	}
	field := install.Dialect(kind, version).RolesField
	roles, _ := spec[field].(map[string]any)
	for key := range roles {
		if canonical := string(v1.ReplicaTypeOf(v1.ReplicaType(key).Role())); canonical != "" && canonical != key {
			found = append(found, spelling{[]string{"spec", field, key}, []string{"spec", field, canonical}})
		}
	}
	return found
}

func has(object map[string]any, path []string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(object, path...)
	return found
}

// respell puts a patch into the spellings that the server returns, but for a field given in both.
// Conversion would accept the others, but only after server-side apply had recorded that the
// user owns fields which no job ever has, and so later edits and removals would be lost.
func respell(ctx context.Context, patch map[string]any, kind *kubeflow.JobKind, version string) (changed bool) {
	for _, s := range otherSpellings(patch, kind, version) {
		value, _, _ := unstructured.NestedFieldNoCopy(patch, s.from...)
		if slices.Equal(s.from, processCount.from) && value != nil {
			count, isNumber := value.(int64)
			if !isNumber {
				continue
			}
			warning.AddWarning(ctx, "", v1.ElasticProcessCountWarning)
			value = strconv.FormatInt(count, 10)
		}
		if !has(patch, s.to) && unstructured.SetNestedField(patch, value, s.to...) == nil {
			unstructured.RemoveNestedField(patch, s.from...)
			changed = true
		}
	}
	return changed
}

// redirectRemovals makes a null under another spelling remove the stored field. That is how a
// client-side apply deletes a line, but also how it moves one, so the applied file has the last word.
func redirectRemovals(ctx context.Context, patch map[string]any, kind *kubeflow.JobKind, version string) (changed bool) {
	var file map[string]any
	applied, _, _ := unstructured.NestedString(patch, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if json.Unmarshal([]byte(applied), &file) == nil {
		respell(ctx, file, kind, version)
	}
	for _, s := range otherSpellings(patch, kind, version) {
		value, _, _ := unstructured.NestedFieldNoCopy(patch, s.from...)
		if value == nil && !has(patch, s.to) && !has(file, s.to) && unstructured.SetNestedField(patch, nil, s.to...) == nil {
			changed = true
		}
	}
	return changed
}
