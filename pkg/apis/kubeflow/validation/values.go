package validation

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

func oneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, string(value), allowed)}
}

// atLeast checks an optional number. The upper bound keeps seconds from overflowing a duration.
func atLeast[T int32 | int64](path *field.Path, value *T, least T) field.ErrorList {
	switch {
	case value == nil:
		return nil
	case *value < least:
		return field.ErrorList{field.Invalid(path, *value, fmt.Sprintf("must be %d or more", least))}
	case *value > math.MaxInt32:
		return field.ErrorList{field.Invalid(path, *value, fmt.Sprintf("must be at most %d: leave it out for no limit", math.MaxInt32))}
	}
	return nil
}

// invalid turns the messages of one of apimachinery's checks into errors.
func invalid(path *field.Path, value any, problems []string) (errs field.ErrorList) {
	for _, problem := range problems {
		errs = append(errs, field.Invalid(path, value, problem))
	}
	return errs
}
