package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Document is one object in a file.
type Document struct {
	metav1.TypeMeta
	// Name and Namespace are empty unless the document gives them.
	Name, Namespace string
	// JSON is the object as kubectl would send it.
	JSON []byte

	source section
	tree   *yaml.Node
	// text is the object's YAML as it was written. JSON and the items of a list have none.
	text string
	// before and after are the neighbouring documents that hold only comments.
	before, after []string
}

// objects returns the object at a node or, if that is a list, its items.
func (s section) objects(node *yaml.Node, data []byte, text string) ([]*Document, Faults) {
	field := func(parent *yaml.Node, name string) string {
		if key, value := lookup(parent, name); key != nil && key.Value == name && value.Tag != "!!null" {
			return value.Value
		}
		return ""
	}
	_, metadata := lookup(node, "metadata")
	d := &Document{
		TypeMeta: metav1.TypeMeta{APIVersion: field(node, "apiVersion"), Kind: field(node, "kind")},
		Name:     field(metadata, "name"), Namespace: field(metadata, "namespace"),
		JSON: data, source: s, tree: node, text: text,
	}
	var list struct{ Items []json.RawMessage }
	_, items := lookup(node, "items")
	switch {
	case node.Kind == yaml.SequenceNode && json.Unmarshal(data, &list.Items) == nil:
		return s.items(node, list.Items)
	case node.Kind != yaml.MappingNode:
		return nil, s.fault(node.Line, "is not a Kubernetes object; a manifest begins with apiVersion and kind")
	case d.APIVersion == "":
		return nil, Faults{d.Fault("apiVersion", "Required value: for a job, write apiVersion: kubeflow.org/v2")}
	case d.Kind == "":
		return nil, Faults{d.Fault("kind", "Required value: such as kind: TFJob")}
	case strings.HasSuffix(d.Kind, "List") && items != nil:
		if err := json.Unmarshal(data, &list); err != nil || len(list.Items) != len(items.Content) {
			return nil, Faults{d.Fault("items", "must be a list of objects")}
		}
		return s.items(items, list.Items)
	case len(data) > maxObjectBytes:
		return nil, s.fault(node.Line, "this %s is larger than the %d MiB that an API server takes; put data on a volume", d.Kind, maxObjectBytes>>20)
	}
	return []*Document{d}, nil
}

func (s section) items(list *yaml.Node, items []json.RawMessage) (documents []*Document, faults Faults) {
	for i, item := range items {
		node := resolve(list.Content[i])
		if inner, _ := lookup(node, "items"); inner != nil || node.Kind == yaml.SequenceNode {
			return nil, s.fault(node.Line, "is a list inside a list; move its items to the outer one")
		}
		found, bad := s.objects(node, item, "")
		documents, faults = append(documents, found...), append(faults, bad...)
	}
	return documents, faults
}

// String names the object as kubectl's arguments do.
func (d *Document) String() string {
	return strings.TrimSuffix(strings.ToLower(d.Kind)+"/"+d.Name, "/")
}

// Fault places a message at a field, such as spec.containers[0].image. If the
// document lacks the field, the line is that of the nearest one above it.
func (d *Document) Fault(path, message string) Fault {
	line, node := d.tree.Line, d.tree
	for rest := path; rest != "" && node != nil; {
		var at *yaml.Node
		if at, node, rest = descend(node, strings.TrimPrefix(rest, ".")); at != nil {
			line = at.Line
		}
	}
	return Fault{File: d.source.file, Line: d.source.offset + line, Field: path, Message: message}
}

// descend follows the first step of a path. It returns where that step is written, and what it leads to.
func descend(node *yaml.Node, path string) (at, next *yaml.Node, rest string) {
	if inner, ok := strings.CutPrefix(path, "["); ok {
		name, rest, _ := strings.Cut(inner, "]")
		if i, err := strconv.Atoi(name); err == nil && node.Kind == yaml.SequenceNode && i >= 0 && i < len(node.Content) {
			return node.Content[i], resolve(node.Content[i]), rest
		}
		at, next = lookup(node, name)
		return at, next, rest
	}
	// A key may itself hold dots, as those of labels and resources do.
	for end := 1; end <= len(path); end++ {
		if end == len(path) || path[end] == '.' || path[end] == '[' {
			if at, next = lookup(node, path[:end]); at != nil {
				return at, next, path[end:]
			}
		}
	}
	return nil, nil, ""
}

// Fault is something wrong at one place in a file.
type Fault struct {
	File string
	// Line is 0 for a fault of the whole file.
	Line           int
	Field, Message string
}

// String has the form that editors can jump to.
func (f Fault) String() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", place, f.Line)
	}
	if f.Field != "" {
		place += ": " + f.Field
	}
	return place + ": " + f.Message
}

// Faults is a list of faults.
type Faults []Fault

// Sorted returns the faults by file and line.
func (f Faults) Sorted() Faults {
	return slices.SortedStableFunc(slices.Values(f), func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}
