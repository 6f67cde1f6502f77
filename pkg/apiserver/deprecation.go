package apiserver

import (
	"net/http"
	"strings"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func isDeprecated(version string) bool {
	return strings.HasPrefix(version, "v1alpha")
}

// withDeprecationWarnings stands in for the library's warning, which counts in Kubernetes releases.
func withDeprecationWarnings(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, _ := request.RequestInfoFrom(r.Context()); info.IsResourceRequest && isDeprecated(info.APIVersion) {
			warning.AddWarning(r.Context(), "", kubeflow.GroupName+"/"+info.APIVersion+
				" TFJob is deprecated: use "+kubeflow.GroupName+"/v2, which `kubectl train convert FILE --to v2` writes")
		}
		next.ServeHTTP(w, r)
	})
}
