package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/validation"
)

const (
	templateCheckTimeout = 5 * time.Second
	// A pass is remembered as long as an access review is, which bounds how stale a Pod Security warning can be.
	passLifetime     = 10 * time.Second
	rememberedPasses = 1024
)

// TemplateChecker has the host cluster judge pod templates, by a dry run of a PodTemplate.
// That applies the very rules, of the very version, that the job's pods will meet.
type TemplateChecker struct {
	core rest.Interface
	// passes holds the host's warnings about templates that it accepted, by shapeOf.
	passes *cache.LRUExpireCache
}

// NewTemplateChecker takes a client of the host's core group.
func NewTemplateChecker(core rest.Interface) *TemplateChecker {
	return &TemplateChecker{core: core, passes: cache.NewLRUExpireCache(rememberedPasses)}
}

// verdict is what the host said, with v2's field paths.
type verdict struct {
	errs     field.ErrorList
	warnings []string
}

// check asks about each template that is new or changed. old is nil in a create.
func (c *TemplateChecker) check(ctx context.Context, job, old *kubeflow.Job) (all verdict) {
	verdicts := make([]verdict, len(job.Spec.Roles))
	var asking sync.WaitGroup
	for i := range job.Spec.Roles {
		role := &job.Spec.Roles[i]
		if old != nil {
			if was := old.Spec.Role(role.Name); was != nil && equality.Semantic.DeepEqual(&was.Template, &role.Template) {
				continue
			}
		}
		shape := shapeOf(job.Namespace, role)
		if warnings, passed := c.passes.Get(shape); passed {
			verdicts[i].warnings = warnings.([]string)
			continue
		}
		asking.Go(func() {
			var passed bool
			if verdicts[i], passed = c.ask(ctx, job.Namespace, role); passed {
				c.passes.Add(shape, verdicts[i].warnings, passLifetime)
			}
		})
	}
	asking.Wait()
	for _, v := range verdicts {
		all.errs, all.warnings = append(all.errs, v.errs...), append(all.warnings, v.warnings...)
	}
	return all
}

// shape stands for all the templates on which the host must give the same verdict.
type shape struct {
	namespace string
	role      kubeflow.RoleName
	digest    [sha256.Size]byte
}

// shapeOf leaves out commands, arguments and the text of variables. Kubernetes
// has no rule on any of those, and they are all that the jobs of a sweep differ in.
func shapeOf(namespace string, role *kubeflow.Role) shape {
	template := role.Template.DeepCopy()
	for i := range template.Spec.Containers {
		container := &template.Spec.Containers[i]
		container.Command, container.Args = nil, nil
		for j := range container.Env {
			// Whether there is a value does matter, beside valueFrom.
			container.Env[j].Value = strconv.FormatBool(container.Env[j].Value != "")
		}
	}
	encoded, _ := template.Marshal() // fails only on a buffer of the wrong size
	return shape{namespace, role.Name, sha256.Sum256(encoded)}
}

func (c *TemplateChecker) ask(ctx context.Context, namespace string, role *kubeflow.Role) (v verdict, passed bool) {
	ctx, cancel := context.WithTimeout(ctx, templateCheckTimeout)
	defer cancel()
	trial := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{GenerateName: "training-check-"}, Template: role.Template}
	// The controller sets the pod's policy, and the host knows no ExitCode.
	trial.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	result := c.core.Post().UseProtobufAsDefault().Namespace(namespace).Resource("podtemplates").
		Param("dryRun", metav1.DryRunAll).Body(trial).Do(ctx)

	templatePath := validation.TemplatePath(role.Name).String()
	for _, warning := range result.Warnings() {
		if rest, found := strings.CutPrefix(warning.Text, "template."); found {
			v.warnings = append(v.warnings, templatePath+"."+rest)
		} else {
			v.warnings = append(v.warnings, templatePath+": "+warning.Text)
		}
	}
	err := result.Error()
	if err != nil {
		// Any other failure, such as a quota on PodTemplates, says nothing about the job.
		if v.errs = templateErrors(err, templatePath); len(v.errs) == 0 {
			v.warnings = append(v.warnings, fmt.Sprintf("%s: the cluster could not check it in full, so a fault may show only in the job's status: %v", templatePath, err))
		}
	}
	return v, err == nil
}

// templateErrors moves the causes of a refusal from the PodTemplate's template to the role's.
func templateErrors(err error, templatePath string) (errs field.ErrorList) {
	var refusal *apierrors.StatusError
	if !apierrors.IsInvalid(err) || !errors.As(err, &refusal) || refusal.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		rest, found := strings.CutPrefix(cause.Field, "template")
		if !found {
			continue
		}
		// Kubernetes reports a template's labels and annotations without their parent.
		if strings.HasPrefix(rest, ".labels") || strings.HasPrefix(rest, ".annotations") {
			rest = ".metadata" + rest
		}
		kind := field.ErrorType(cause.Type)
		detail := strings.TrimPrefix(strings.TrimPrefix(cause.Message, kind.String()), ": ")
		errs = append(errs, &field.Error{Type: kind, Field: templatePath + rest, BadValue: field.OmitValueType{}, Detail: detail})
	}
	return errs
}
