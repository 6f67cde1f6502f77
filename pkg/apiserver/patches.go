package apiserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
)

// withOlderPatches rewrites the patches that the library would mishandle in the
// older versions. A patch that cannot be rewritten passes as it is, for the handler to refuse.
func withOlderPatches(next http.Handler, stores map[*kubeflow.JobKind]rest.Getter, limit int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rewrite := rewriterFor(r, stores); rewrite != nil {
			body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
			var patch map[string]any
			if err == nil && int64(len(body)) <= limit && mayNeedRewriting(r, body) && yaml.UnmarshalStrict(body, &patch) == nil && rewrite(patch) {
				body, _ = json.Marshal(patch) // it holds only decoded JSON
			}
			r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
		}
		next.ServeHTTP(w, r)
	})
}

func patchType(r *http.Request) types.PatchType {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return types.PatchType(mediaType)
}

// mayNeedRewriting spares the commonest patch, a merge that removes nothing, from being parsed twice.
func mayNeedRewriting(r *http.Request, body []byte) bool {
	return patchType(r) != types.MergePatchType || bytes.Contains(body, []byte("null"))
}

// rewriterFor returns nil, or a function that edits the request's patch and reports whether it did.
func rewriterFor(r *http.Request, stores map[*kubeflow.JobKind]rest.Getter) func(map[string]any) bool {
	info, _ := request.RequestInfoFrom(r.Context())
	if info.Verb != "patch" || info.APIVersion == "v2" {
		return nil
	}
	kind := kubeflow.FindKind(info.Resource)
	if kind == nil || !install.Serves(kind, info.APIVersion) {
		return nil
	}
	switch patchType(r) {
	case types.ApplyYAMLPatchType:
		return func(patch map[string]any) bool { return respell(r.Context(), patch, kind, info.APIVersion) }
	case types.MergePatchType:
		return func(patch map[string]any) bool { return redirectRemovals(r.Context(), patch, kind, info.APIVersion) }
	case types.StrategicMergePatchType:
		return func(patch map[string]any) bool { return mergeRoles(r.Context(), patch, kind, stores[kind], info) }
	default:
		return nil
	}
}

// mergeRoles does the part of a strategic merge that falls inside a map of roles, which the
// library cannot look into. The patch then replaces those roles, if the job is still as it was read.
func mergeRoles(ctx context.Context, patch map[string]any, kind *kubeflow.JobKind, store rest.Getter, info *request.RequestInfo) bool {
	respell(ctx, patch, kind, info.APIVersion)
	path, model := []string{"spec", install.Dialect(kind, info.APIVersion).RolesField}, any(v1.ReplicaSpec{})
	if info.Subresource == "status" {
		path, model = []string{"status", "replicaStatuses"}, v1.ReplicaStatus{}
		if info.APIVersion == "v1alpha2" {
			path[1] = "tfReplicaStatuses"
		}
	}
	edits, _, _ := unstructured.NestedMap(patch, path...)
	if len(edits) == 0 || edits["$patch"] != nil {
		return false
	}
	stored, err := readAs(request.WithNamespace(ctx, info.Namespace), store, info.Name, info.APIVersion)
	if err != nil {
		return false
	}
	roles, _, _ := unstructured.NestedMap(stored.Object, path...)
	merged := map[string]any{"$patch": "replace"}
	maps.Copy(merged, roles)
	for key, edit := range edits {
		role, _ := roles[key].(map[string]any)
		switch fields, isMap := edit.(map[string]any); {
		case edit == nil:
			delete(merged, key)
		case !isMap || role == nil:
			merged[key] = edit
		default:
			if role, err = strategicpatch.StrategicMergeMapPatch(role, fields, model); err != nil {
				return false
			}
			merged[key] = role
		}
	}
	precondition := cmp.Or((&unstructured.Unstructured{Object: patch}).GetResourceVersion(), stored.GetResourceVersion())
	return unstructured.SetNestedMap(patch, merged, path...) == nil && unstructured.SetNestedField(patch, precondition, "metadata", "resourceVersion") == nil
}

func readAs(ctx context.Context, store rest.Getter, name, version string) (*unstructured.Unstructured, error) {
	stored, err := store.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	versioned, err := install.ToVersion(stored.(kubeflow.Object).AsJob(), version)
	if err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(versioned)
	return &unstructured.Unstructured{Object: fields}, err
}
