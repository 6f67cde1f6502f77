package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

const referenceHead = `<!-- Generated from the Go types by make generate. Do not edit. -->
# API reference

Every field of every version of the group kubeflow.org. [Versions](versions.md) says how they relate.
`

func writeReference(definitions spec.Definitions) error {
	var page strings.Builder
	page.WriteString(referenceHead)
	written := map[string]bool{}
	for _, version := range install.Versions {
		fmt.Fprintf(&page, "\n## %s\n", version)
		var queue []string
		for _, kind := range kubeflow.Kinds {
			if install.Serves(kind, version) {
				queue = append(queue, modelName(version, kind.Name))
			}
		}
		for ; len(queue) > 0; queue = queue[1:] {
			if name := queue[0]; isOurs(name) && !written[name] {
				written[name] = true
				queue = append(queue, writeModel(&page, name, definitions[name])...)
			}
		}
	}
	return os.WriteFile("docs/api-reference.md", []byte(page.String()), 0o644)
}

// writeModel returns the models that this one refers to.
func writeModel(page *strings.Builder, name string, model spec.Schema) (refers []string) {
	fmt.Fprintf(page, "\n### %s\n\n%s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n", title(name), model.Description)
	for _, field := range slices.Sorted(maps.Keys(model.Properties)) {
		if field == "apiVersion" || field == "kind" {
			continue
		}
		property, fallback := model.Properties[field], ""
		if slices.Contains(model.Required, field) {
			fallback = "required"
		} else if hasDefault(property) {
			fallback = fmt.Sprintf("`%v`", property.Default)
		}
		meaning := strings.NewReplacer("\n\nPossible enum values:", "", "\n - ", "<br>", "\n", " ").Replace(property.Description)
		fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", field, typeName(property), fallback, meaning)
		refers = append(refers, referenced(property))
	}
	return refers
}

// title is the model's version and name, as in "v2 TFJob".
func title(model string) string {
	parts := strings.Split(model, ".")
	return strings.Join(parts[len(parts)-2:], " ")
}

func typeName(schema spec.Schema) string {
	switch model := referenced(schema); {
	case schema.Items != nil:
		return "list of " + typeName(*schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		return "map of " + typeName(*schema.AdditionalProperties.Schema)
	case isOurs(model):
		return fmt.Sprintf("[%s](#%s)", title(model), strings.ToLower(strings.ReplaceAll(title(model), " ", "-")))
	case model != "":
		return model[strings.LastIndex(model, ".")+1:]
	}
	return schema.Type[0]
}
