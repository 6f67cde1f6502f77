package coreapi

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

type object interface {
	runtime.Object
	metav1.Object
}

// kind is what sets one resource apart.
type kind struct {
	metav1.APIResource
	newObject func() object
	newList   func() runtime.Object
	// fields gives what a field selector can match beside the name and namespace.
	fields  func(object) fields.Set
	columns []metav1.TableColumnDefinition
	cells   func(object) []any
}

func (k *kind) selectable(o object) fields.Set {
	set := k.fields(o)
	set["metadata.name"], set["metadata.namespace"] = o.GetName(), o.GetNamespace()
	return set
}

// ConvertToTable implements rest.TableConvertor.
func (k *kind) ConvertToTable(_ context.Context, source, options runtime.Object) (*metav1.Table, error) {
	rows, err := table.MetaToTableRow(source, func(item runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
		return k.cells(item.(object)), nil
	})
	if err != nil {
		return nil, err
	}
	result := &metav1.Table{Rows: rows}
	if options, ok := options.(*metav1.TableOptions); !ok || !options.NoHeaders {
		result.ColumnDefinitions = k.columns
	}
	result.ResourceVersion, err = meta.NewAccessor().ResourceVersion(source)
	return result, err
}

var nameColumn = metav1.TableColumnDefinition{Name: "Name", Type: "string", Format: "name"}

func column(name string) metav1.TableColumnDefinition {
	return metav1.TableColumnDefinition{Name: name, Type: "string"}
}

func wideColumn(name string) metav1.TableColumnDefinition {
	return metav1.TableColumnDefinition{Name: name, Type: "string", Priority: 1}
}

var namespaceKind = kind{
	APIResource: metav1.APIResource{Name: "namespaces", SingularName: "namespace", Kind: "Namespace", ShortNames: []string{"ns"}},
	newObject:   func() object { return &corev1.Namespace{} },
	newList:     func() runtime.Object { return &corev1.NamespaceList{} },
	fields:      func(object) fields.Set { return fields.Set{} },
	columns:     []metav1.TableColumnDefinition{nameColumn, column("Status")},
	cells:       func(o object) []any { return []any{o.GetName(), string(corev1.NamespaceActive)} },
}

func newNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
	}
}

// anyNamespace finds every namespace, since a job may be put in any.
type anyNamespace struct{}

func (anyNamespace) Get(_ context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	return newNamespace(name), nil
}
