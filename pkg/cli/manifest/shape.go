package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxFaults is where the search for more faults in one mapping stops, since placing each means searching it.
const maxFaults = 100

// misfits finds every place where a JSON value does not fit a Go type. The decoder has
// the last word on that, but stops at the first wrong type and does not give its whole path.
func (d *Document) misfits(data json.RawMessage, goType reflect.Type, path *field.Path) Faults {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	var faults Faults
	switch kind := goType.Kind(); {
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		if err := json.Unmarshal(data, reflect.New(goType).Interface()); err != nil {
			return Faults{d.Fault(path.String(), fmt.Sprintf("Invalid value: %s: %v", describe(data), err))}
		}
	case kind == reflect.Struct && json.Unmarshal(data, &members) == nil:
		fields := fieldsOf(goType)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if len(faults) >= maxFaults {
				break
			}
			if fieldType, known := fields[name]; known {
				faults = append(faults, d.misfits(members[name], fieldType, path.Child(name))...)
			} else {
				faults = append(faults, d.Fault(path.Child(name).String(), "unknown field; "+remedy(name, fields)))
			}
		}
	case kind == reflect.Map && json.Unmarshal(data, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if len(faults) >= maxFaults {
				break
			}
			faults = append(faults, d.misfits(members[name], goType.Elem(), path.Child(name))...)
		}
	case kind == reflect.Slice && json.Unmarshal(data, &elements) == nil:
		for i, element := range elements {
			faults = append(faults, d.misfits(element, goType.Elem(), path.Index(i))...)
		}
	case json.Unmarshal(data, reflect.New(goType).Interface()) != nil:
		return Faults{d.Fault(path.String(), fmt.Sprintf("Invalid value: %s: must be %s", describe(data), expected(goType)))}
	}
	return faults
}

// fieldsOf maps the JSON names of a struct's fields to their types.
func fieldsOf(goType reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for f := range goType.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			maps.Copy(fields, fieldsOf(f.Type))
		case name != "" && name != "-":
			fields[name] = f.Type
		}
	}
	return fields
}

func describe(data json.RawMessage) string {
	switch data[0] {
	case '{':
		return "a mapping"
	case '[':
		return "a list"
	}
	return fmt.Sprintf("%.60s", data)
}

func expected(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String:
		return "text; put it in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Slice:
		return `a list, with "- " before each item`
	case reflect.Struct, reflect.Map:
		return `a mapping, of lines like "key: value"`
	}
	return fmt.Sprintf("a whole number (%s), without quotes", goType.Kind())
}

// remedy guesses what an unknown field was meant to be: a known one misspelt, or one at the wrong depth.
func remedy(name string, fields map[string]reflect.Type) string {
	names := slices.Sorted(maps.Keys(fields))
	if meant := closest(name, names, min(2, len(name)/2)); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	for _, parent := range names {
		goType := fields[parent]
		if goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice {
			goType = goType.Elem()
		}
		if goType.Kind() == reflect.Struct && fieldsOf(goType)[name] != nil {
			return fmt.Sprintf("does it belong under %q?", parent)
		}
	}
	return "remove it, or check its indentation and the apiVersion"
}

// closest returns the candidate that a word is a slip of the fingers away from, if any.
func closest(word string, candidates []string, mostEdits int) string {
	best, limit := "", mostEdits+1
	for _, candidate := range candidates {
		if len(word) > len(candidate)+mostEdits {
			continue
		}
		if edits := distance(strings.ToLower(word), strings.ToLower(candidate)); edits < limit {
			best, limit = candidate, edits
		}
	}
	return best
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
