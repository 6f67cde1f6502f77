// Command apidocs writes what follows from the generated OpenAPI definitions: the JSON
// Schemas, the API reference page, and, at the path given, a document for applyconfiguration-gen.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"

	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/training-apiserver/training-apiserver/pkg/openapi"
)

const refPrefix = "#/definitions/"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: apidocs OPENAPI-FILE")
	}
	generated := openapi.GetOpenAPIDefinitions(func(name string) spec.Ref { return spec.MustCreateRef(refPrefix + name) })
	definitions, swagger := spec.Definitions{}, spec.Swagger{}
	swagger.Swagger, swagger.Definitions, swagger.Paths = "2.0", spec.Definitions{}, &spec.Paths{}
	swagger.Info = &spec.Info{InfoProps: spec.InfoProps{Title: "training-apiserver", Version: "v2"}}
	for name, definition := range generated {
		definitions[name], swagger.Definitions[name] = definition.Schema, definition.Schema
		if older, found := definition.Schema.Extensions[common.ExtensionV2Schema]; found {
			swagger.Definitions[name] = older.(spec.Schema)
		}
	}
	if err := errors.Join(writeJSON(os.Args[1], &swagger), writeSchemas(definitions), writeReference(definitions)); err != nil {
		log.Fatal(err)
	}
}

func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

func modelName(version, kind string) string {
	return "org.kubeflow." + version + "." + kind
}

func isOurs(model string) bool {
	return strings.HasPrefix(model, "org.kubeflow.")
}

// referenced is the model that a schema, or each of its elements, refers to.
func referenced(schema spec.Schema) string {
	switch {
	case schema.Items != nil:
		return referenced(*schema.Items.Schema)
	case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
		return referenced(*schema.AdditionalProperties.Schema)
	}
	return strings.TrimPrefix(schema.Ref.String(), refPrefix)
}
