package apiserver

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/openapi"
)

const (
	openAPIV2Path  = "/openapi/v2"
	openAPIV3Path  = "/openapi/v3"
	strategicMerge = string(types.StrategicMergePatchType)
)

func openAPIConfigs(scheme *runtime.Scheme) (*common.Config, *common.OpenAPIV3Config) {
	namer := openapinamer.NewDefinitionNamer(scheme)
	v2 := server.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	v3 := server.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	v2.Info.Title, v3.Info.Title = "training-apiserver", "training-apiserver"
	return v2, v3
}

// serveOpenAPI publishes the routes that the server has by now, from the first request for them.
func (a *assembly) serveOpenAPI(routes *server.APIServerHandler) {
	services := restfuladapter.AdaptWebServices(routes.GoRestfulContainer.RegisteredWebServices())
	documents := sync.OnceValues(func() (http.Handler, error) { return a.encodeOpenAPI(services) })
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if next, err := documents(); err != nil {
			responsewriters.InternalError(w, r, err)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	routes.NonGoRestfulMux.Handle(openAPIV2Path, serve)
	routes.NonGoRestfulMux.Handle(openAPIV3Path, serve)
	routes.NonGoRestfulMux.HandlePrefix(openAPIV3Path+"/", serve)
}

// encodeOpenAPI has the library's handlers encode one document at a time, and then empties it. They
// would keep each beside its encoding, which is all that they serve, and so double an idle server's heap.
func (a *assembly) encodeOpenAPI(services []common.RouteContainer) (http.Handler, error) {
	handlers := mux.NewPathRecorderMux("openapi")
	encode := func(path string) {
		handlers.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(context.Background(), http.MethodHead, path, nil))
	}
	v3 := handler3.NewOpenAPIService()
	if err := v3.RegisterOpenAPIV3VersionedService(openAPIV3Path, handlers); err != nil {
		return nil, err
	}
	for _, service := range services {
		document, err := a.buildOpenAPIV3(service)
		if err != nil {
			return nil, err
		}
		v3.UpdateGroupVersion(strings.TrimPrefix(service.RootPath(), "/"), document)
		encode(openAPIV3Path)
		*document = spec3.OpenAPI{}
	}
	a.OpenAPIV3Config.Definitions = nil

	document, err := a.buildOpenAPIV2(services)
	if err != nil {
		return nil, err
	}
	handler.NewOpenAPIService(document).RegisterOpenAPIVersionedService(openAPIV2Path, handlers)
	encode(openAPIV2Path)
	*document = spec.Swagger{}
	return handlers, nil
}

func (a *assembly) buildOpenAPIV2(services []common.RouteContainer) (*spec.Swagger, error) {
	// The builder leaves all that it made within reach of its config.
	document, err := builder.BuildOpenAPISpecFromRoutes(services, new(*a.OpenAPIConfig))
	if err != nil {
		return nil, err
	}
	for path, item := range document.Paths.Paths {
		if isWatchPath(path) {
			delete(document.Paths.Paths, path)
		} else if item.Patch != nil && hidesStrategicMerge(path) {
			item.Patch.Consumes = slices.DeleteFunc(slices.Clone(item.Patch.Consumes), func(t string) bool { return t == strategicMerge })
		}
	}
	// A host keeps one copy of this document for each of our versions, and merges them into its
	// own. That has the pod's types already, as of the release that will judge the templates.
	if a.ClientConfig != nil {
		maps.DeleteFunc(document.Definitions, func(name string, _ spec.Schema) bool { return strings.HasPrefix(name, "io.k8s.api.core.v1.") })
	}
	document.Definitions = handler.PruneDefaults(document.Definitions)
	return document, nil
}

func (a *assembly) buildOpenAPIV3(service common.RouteContainer) (*spec3.OpenAPI, error) {
	document, err := builder3.BuildOpenAPISpecFromRoutes([]common.RouteContainer{service}, new(*a.OpenAPIV3Config))
	if err != nil {
		return nil, err
	}
	for path, item := range document.Paths.Paths {
		if isWatchPath(path) {
			delete(document.Paths.Paths, path)
		} else if item.Patch != nil && item.Patch.RequestBody != nil && hidesStrategicMerge(path) {
			delete(item.Patch.RequestBody.Content, strategicMerge)
		}
	}
	return document, nil
}

// isWatchPath is true of the deprecated way to watch, which a CRD does not publish either.
func isWatchPath(path string) bool {
	return strings.Contains(path, "/watch/")
}

// hidesStrategicMerge is true of the older versions. The server takes such patches there too, but
// kubectl cannot compute one for a map of roles, and would warn at every apply if it tried.
func hidesStrategicMerge(path string) bool {
	return !strings.HasPrefix(path, "/apis/"+kubeflow.GroupName+"/v2/")
}
