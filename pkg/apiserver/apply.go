package apiserver

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/endpoints/request"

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

// withCanonicalApply rewrites a server-side apply into the spellings that the server returns.
// Conversion would accept the others, but only after field management had recorded that the
// user owns fields which no job ever has, and so later edits and removals would be lost.
func withCanonicalApply(next http.Handler, limit int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		kind := kubeflow.FindKind(info.Resource)
		isApply := strings.HasPrefix(r.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType))
		if isApply && kind != nil && info.APIVersion != "v2" && install.Serves(kind, info.APIVersion) {
			// The handler meets whatever is wrong with the body again, and reports it.
			body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
			if err == nil && int64(len(body)) <= limit {
				body = canonicalApply(body, kind, info.APIVersion)
			}
			r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
		}
		next.ServeHTTP(w, r)
	})
}

// canonicalApply leaves a field that is given in both spellings for validation to judge.
func canonicalApply(body []byte, kind *kubeflow.JobKind, version string) []byte {
	var job map[string]any
	if yaml.UnmarshalStrict(body, &job) != nil {
		return body
	}
	spec, _ := job["spec"].(map[string]any)
	changed := false
	move := func(parent map[string]any, from string, to ...string) {
		value, given := parent[from]
		if _, taken, _ := unstructured.NestedFieldNoCopy(parent, to...); given && !taken && unstructured.SetNestedField(parent, value, to...) == nil {
			delete(parent, from)
			changed = true
		}
	}
	for from, to := range respellings[version] {
		move(spec, from, to...)
	}
	roles, _ := spec[install.Dialect(kind, version).RolesField].(map[string]any)
	for key := range roles {
		if canonical := v1.ReplicaTypeOf(v1.ReplicaType(key).Role()); canonical != "" {
			move(roles, key, string(canonical))
		}
	}
	if rewritten, err := json.Marshal(job); changed && err == nil {
		return rewritten
	}
	return body
}
