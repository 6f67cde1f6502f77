package kubeflow

import "fmt"

// Respell moves a value that was given under another spelling, at the path `from`,
// into the field that holds it, whose path is `to`. A nil value was not given.
func Respell[T comparable](job *Job, value *T, from string, field **T, to string) {
	if value == nil {
		return
	}
	if *field != nil && **field != *value {
		job.Faults = append(job.Faults, Fault{
			Field: from, Value: fmt.Sprint(*value), CreateOnly: true,
			Detail: fmt.Sprintf("contradicts %s, which is %v: keep only that field", to, **field),
		})
	}
	*field = value
}

// RespellString is Respell for a field that is empty when it is not given.
func RespellString[T ~string](job *Job, value T, from string, field *T, to string) {
	if value == "" {
		return
	}
	current := field
	if *field == "" {
		current = nil
	}
	Respell(job, &value, from, &current, to)
	*field = value
}
