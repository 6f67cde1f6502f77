package framework

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

const (
	// maxEnvEntry is Linux's limit on NAME=value with its closing NUL.
	maxEnvEntry = 128 << 10
	// surelySmall is a number of replicas whose addresses fit whatever their names.
	surelySmall = 500
)

// Check refuses an otherwise valid job whose environment or host files would be too large to work.
func Check(job *kubeflow.Job) field.ErrorList {
	if job.Spec.TotalReplicas() <= surelySmall && job.Spec.ElasticPolicy == nil {
		return nil
	}
	return New(job, Site{}).check()
}

func (b *Blueprint) check() field.ErrorList {
	excess := b.oversizedVariable()
	if excess == "" && b.spec.Framework == kubeflow.MPI {
		excess = oversizedHostFiles(b)
	}
	if excess == "" {
		return nil
	}
	if b.spec.ElasticPolicy != nil && b.framework.peers == nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec", "elasticPolicy"), field.OmitValueType{}, excess+": shorten its value")}
	}
	largest := slices.MaxFunc(b.spec.Roles, func(x, y kubeflow.Role) int { return x.Count() - y.Count() })
	path := field.NewPath("spec", string(largest.Name), "replicas")
	return field.ErrorList{field.Invalid(path, largest.Count(), excess+": use fewer replicas or a shorter job name")}
}

func (b *Blueprint) oversizedVariable() string {
	for _, role := range b.spec.Roles {
		if role.Count() == 0 {
			continue
		}
		stored := ""
		for _, v := range b.framework.env(b, Replica{Role: role.Name, Index: role.Count() - 1}) {
			size := len(v.Value)
			if v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil {
				stored, size = "$("+v.Name+")", len(b.peers())
			} else if stored != "" {
				size += strings.Count(v.Value, stored) * (len(b.peers()) - len(stored))
			}
			if limit := maxEnvEntry - len("=\x00") - max(len(v.Name), len(tfConfig)); size > limit && v.Name != tfPeers {
				return fmt.Sprintf("%s would take %d bytes, and a process cannot start with more than %d", v.Name, size, limit)
			}
		}
	}
	return ""
}

// Warnings names the variables that a job's templates set in vain.
func Warnings(job *kubeflow.Job) []string {
	var b *Blueprint
	var warnings []string
	for i := range job.Spec.Roles {
		role := &job.Spec.Roles[i]
		containers := role.Template.Spec.Containers
		if role.Count() == 0 || !slices.ContainsFunc(containers, func(c corev1.Container) bool { return len(c.Env) > 0 }) {
			continue
		}
		if b == nil {
			b = New(job, Site{})
		}
		ours, receivers := b.framework.env(b, Replica{Role: role.Name}), b.receivers(&role.Template.Spec)
		for c := range containers {
			for e, theirs := range containers[c].Env {
				replaced := slices.ContainsFunc(ours, func(v variable) bool { return v.Name == theirs.Name && !v.yields })
				if replaced && slices.Contains(receivers, &containers[c]) {
					warnings = append(warnings, fmt.Sprintf(
						"spec.%s.template.spec.containers[%d].env[%d]: %s is set by the controller, so this value is not used",
						role.Name, c, e, theirs.Name))
				}
			}
		}
	}
	return warnings
}
