package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

// writeSchemas writes one self-contained schema a kind and version, named as kubeconform looks for it.
func writeSchemas(definitions spec.Definitions) error {
	err := errors.Join(os.RemoveAll("schemas"), os.Mkdir("schemas", 0o755))
	for _, kind := range kubeflow.Kinds {
		for _, version := range install.Versions {
			if !install.Serves(kind, version) {
				continue
			}
			name, used := modelName(version, kind.Name), spec.Definitions{}
			collect(name, definitions, used)
			root := used[name]
			delete(used, name)
			root.Schema, root.Definitions = "http://json-schema.org/draft-07/schema#", used
			root.Required = append([]string{"apiVersion", "kind"}, root.Required...)
			root.Properties["apiVersion"] = *spec.StringProperty().WithEnum(install.GroupVersion(version).String())
			root.Properties["kind"] = *spec.StringProperty().WithEnum(kind.Name)
			err = errors.Join(err, writeJSON(fmt.Sprintf("schemas/%s_%s.json", strings.ToLower(kind.Name), version), root))
		}
	}
	return err
}

// collect adds a model and all that it refers to, refusing unknown fields as the server does.
func collect(name string, definitions, used spec.Definitions) {
	if _, found := used[name]; found || name == "" {
		return
	}
	model := definitions[name]
	strict := spec.Schema{SchemaProps: spec.SchemaProps{Type: orNull(model.Type), OneOf: model.OneOf, Required: model.Required}}
	if strings.HasSuffix(name, "core.v1.Container") {
		// A lone container is named by default.
		strict.Required = slices.DeleteFunc(slices.Clone(model.Required), func(field string) bool { return field == "name" })
	}
	if len(model.Properties) > 0 {
		strict.Properties, strict.AdditionalProperties = map[string]spec.Schema{}, &spec.SchemaOrBool{Allows: false}
	}
	used[name] = strict
	for field, property := range model.Properties {
		property.Extensions, property.Type = nil, orNull(property.Type)
		if !hasDefault(property) {
			property.Default = nil
		}
		if !isOurs(name) {
			// Kubernetes' full prose would triple the size of every file.
			property.Description, _, _ = strings.Cut(property.Description, ". ")
		}
		strict.Properties[field] = property
		collect(referenced(property), definitions, used)
	}
}

// orNull admits a key with nothing after it, which the server takes as absent.
func orNull(types []string) []string {
	if len(types) == 0 {
		return nil
	}
	return append(slices.Clone(types), "null")
}

// hasDefault ignores the zero value that the generator gives to every field without omitempty.
func hasDefault(property spec.Schema) bool {
	return !slices.Contains([]string{"<nil>", "", "0", "map[]"}, fmt.Sprint(property.Default))
}
