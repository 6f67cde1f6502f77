package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/validation"
)

const templateCheckTimeout = 5 * time.Second

// TemplateChecker has the host cluster judge pod templates, by a dry run of a PodTemplate.
// That applies the very rules, of the very version, that the job's pods will meet.
type TemplateChecker struct {
	core rest.Interface
}

// NewTemplateChecker takes a client of the host's core group.
func NewTemplateChecker(core rest.Interface) *TemplateChecker {
	return &TemplateChecker{core: core}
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
		asking.Go(func() { verdicts[i] = c.checkRole(ctx, job.Namespace, role) })
	}
	asking.Wait()
	for _, v := range verdicts {
		all.errs, all.warnings = append(all.errs, v.errs...), append(all.warnings, v.warnings...)
	}
	return all
}

func (c *TemplateChecker) checkRole(ctx context.Context, namespace string, role *kubeflow.Role) (v verdict) {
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
	if err := result.Error(); err != nil {
		// Any other failure, such as a quota on PodTemplates, says nothing about the job.
		if v.errs = templateErrors(err, templatePath); len(v.errs) == 0 {
			v.warnings = append(v.warnings, fmt.Sprintf("%s: the cluster could not check it in full, so a fault may show only in the job's status: %v", templatePath, err))
		}
	}
	return v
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
