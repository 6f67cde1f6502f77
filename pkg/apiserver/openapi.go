package apiserver

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/openapi"
)

func openAPIConfigs(scheme *runtime.Scheme) (*common.Config, *common.OpenAPIV3Config) {
	const strategicMerge = string(types.StrategicMergePatchType)
	namer := openapinamer.NewDefinitionNamer(scheme)

	v2 := server.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	v2.Info.Title = "training-apiserver"
	v2.PostProcessSpec = func(document *spec.Swagger) (*spec.Swagger, error) {
		for path, item := range document.Paths.Paths {
			if item.Patch != nil && hidesStrategicMerge(path) {
				item.Patch.Consumes = slices.DeleteFunc(slices.Clone(item.Patch.Consumes), func(t string) bool { return t == strategicMerge })
			}
		}
		return document, nil
	}

	v3 := server.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	v3.Info.Title = v2.Info.Title
	v3.PostProcessSpec = func(document *spec3.OpenAPI) (*spec3.OpenAPI, error) {
		for path, item := range document.Paths.Paths {
			if item.Patch != nil && item.Patch.RequestBody != nil && hidesStrategicMerge(path) {
				delete(item.Patch.RequestBody.Content, strategicMerge)
			}
		}
		return document, nil
	}
	return v2, v3
}

// hidesStrategicMerge is true of the older versions. The server takes such patches there too, but
// kubectl cannot compute one for a map of roles, and would warn at every apply if it tried.
func hidesStrategicMerge(path string) bool {
	return !strings.HasPrefix(path, "/apis/"+kubeflow.GroupName+"/v2/")
}
