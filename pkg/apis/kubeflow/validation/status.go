package validation

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
)

var statusPath = field.NewPath("status")

// StatusErrors returns the faults of a status write that was made in the given version.
// It holds our own controller to the same rules as anyone else.
func StatusErrors(job, old *kubeflow.Job, version string) field.ErrorList {
	is, was := &job.Status, &old.Status
	errs := slices.Concat(
		validateConditions(is, was, version),
		neverFalls(statusPath.Child("attempt"), is.Attempt, was.Attempt),
		neverFalls(statusPath.Child("restarts"), is.Restarts, was.Restarts),
	)
	if was.Finished() && was.CompletionTime != nil && !was.CompletionTime.Equal(is.CompletionTime) {
		errs = append(errs, field.Forbidden(statusPath.Child("completionTime"), "cannot change once the job has ended"))
	}
	for name, role := range is.Roles {
		at := roleStatusPath(name, version)
		errs = slices.Concat(errs,
			oneOf(at, name, job.JobKind().Roles...),
			atLeast(at.Child("active"), &role.Active, 0), atLeast(at.Child("ready"), &role.Ready, 0),
			atLeast(at.Child("succeeded"), &role.Succeeded, 0), atLeast(at.Child("failed"), &role.Failed, 0),
		)
	}
	return errs
}

func roleStatusPath(role kubeflow.RoleName, version string) *field.Path {
	key := string(v1.ReplicaTypeOf(role))
	if version == "v2" || key == "" {
		key = string(role)
	}
	if version == "v1alpha2" {
		return statusPath.Child("tfReplicaStatuses", key)
	}
	return statusPath.Child("replicaStatuses", key)
}

func validateConditions(is, was *kubeflow.JobStatus, version string) (errs field.ErrorList) {
	at := statusPath.Child("conditions")
	if version == "v1alpha1" {
		at = statusPath.Child("state")
	}
	seen := sets.New[string]()
	for i, condition := range is.Conditions {
		if condition.Type == "" {
			errs = append(errs, field.Required(at.Index(i).Child("type"), "name the condition"))
		} else if seen.Has(condition.Type) {
			errs = append(errs, field.Duplicate(at.Index(i).Child("type"), condition.Type))
		}
		seen.Insert(condition.Type)
		errs = append(errs, oneOf(at.Index(i).Child("status"), condition.Status, metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown)...)
	}
	if is.Is(kubeflow.JobSucceeded) && is.Is(kubeflow.JobFailed) {
		errs = append(errs, field.Forbidden(at, "Succeeded and Failed cannot both be True"))
	}
	for _, final := range []string{kubeflow.JobSucceeded, kubeflow.JobFailed} {
		if was.Is(final) && !is.Is(final) {
			errs = append(errs, field.Forbidden(at, final+" is final and must stay True: to run again, submit a new job"))
		}
	}
	return errs
}

func neverFalls(path *field.Path, is, was int32) field.ErrorList {
	if is < was {
		return field.ErrorList{field.Invalid(path, is, fmt.Sprintf("cannot fall below %d", was))}
	}
	return nil
}
