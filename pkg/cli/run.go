package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
	"github.com/training-apiserver/training-apiserver/pkg/cli/manifest"
	"github.com/training-apiserver/training-apiserver/pkg/cli/report"
)

const fieldManager = "kubectl-train"

func (p *plugin) runCommand() *cobra.Command {
	var local, detach bool
	command := &cobra.Command{
		Use:   "run FILE...",
		Short: "Submit a job, follow it, and exit with its result",
		Long: `Submit the jobs in YAML or JSON files, show their replicas coming up and why any
waits, stream their logs, and exit with 0 if all succeed and 1 if any fails.
Other objects in the files, such as ConfigMaps, are applied first.

On a cluster, Ctrl-C only stops following: the job goes on.

With --local there is no cluster. Each replica's command runs as a process in
the current folder, and Ctrl-C stops them all.`,
		Example: `  kubectl train run job.yaml
  kubectl train run --local examples/tensorflow/multiworker.yaml
  envsubst < sweep.yaml | kubectl train run --detach -`,
		RunE: func(command *cobra.Command, files []string) error {
			if local && detach {
				return usagef("--local cannot be detached from; to keep jobs running on this machine, use 'kubectl train local up'")
			}
			entries, err := p.loadJobs(command.Context(), files)
			if err != nil {
				return err
			}
			return p.withServer(command.Context(), local, func(ctx context.Context, s *server) error {
				jobs, err := p.submit(ctx, s, entries)
				if err != nil {
					return err
				}
				return p.created(ctx, s, jobs, !detach)
			})
		},
	}
	command.Flags().BoolVar(&local, "local", false, "Run on this machine, with no cluster")
	command.Flags().BoolVarP(&detach, "detach", "d", false, "Return once the jobs are submitted")
	return command
}

// created announces new jobs, and may follow them to their end.
func (p *plugin) created(ctx context.Context, s *server, jobs []*kubeflow.Job, follow bool) error {
	for _, job := range jobs {
		if follow {
			p.screen.Notef("%s created", report.Ref(job))
		} else if _, err := fmt.Fprintln(p.screen, report.Ref(job), "created"); err != nil {
			return err
		}
	}
	if !follow {
		return nil
	}
	return p.attend(ctx, s, jobs)
}

// submit applies the other kinds, then creates the jobs.
func (p *plugin) submit(ctx context.Context, s *server, entries []entry) ([]*kubeflow.Job, error) {
	jobs := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.job == nil })
	others := slices.DeleteFunc(slices.Clone(entries), entry.isJob)
	if err := p.checkNames(s, entries); err != nil {
		return nil, err
	}
	// A job that will be refused must not leave the rest half applied, or change a running namesake's ConfigMap.
	if len(entries) > 1 {
		for _, e := range jobs {
			if _, err := s.create(ctx, e, metav1.DryRunAll); err != nil && !dependsOnOthers(err, others) {
				return nil, p.refused(e, err)
			}
		}
	}
	if len(others) > 0 {
		if err := p.apply(ctx, s, others); err != nil {
			return nil, err
		}
	}
	var created []*kubeflow.Job
	for _, e := range jobs {
		job, err := s.create(ctx, e)
		if err != nil {
			return nil, cmp.Or(p.created(ctx, s, created, false), p.refused(e, err))
		}
		created = append(created, job)
	}
	return created, nil
}

// dependsOnOthers reports whether a job was refused only for a namespace that comes with it.
func dependsOnOthers(err error, others []entry) bool {
	return apierrors.IsNotFound(err) && !unserved(err) && slices.ContainsFunc(others, func(e entry) bool { return e.Kind == "Namespace" })
}

// checkNames refuses a job that is given twice and, as kubectl does, a namespace that differs from the flag's.
func (p *plugin) checkNames(s *server, entries []entry) error {
	var faults manifest.Faults
	seen := map[string]bool{}
	for _, e := range entries {
		if asked := *p.flags.Namespace; asked != "" && e.Namespace != "" && e.Namespace != asked {
			faults = append(faults, e.Fault("metadata.namespace", fmt.Sprintf("is %q, but --namespace is %q; drop one of them", e.Namespace, asked)))
		}
		key := cmp.Or(e.Namespace, s.namespace) + "/" + e.String()
		if e.job != nil && e.Name != "" && seen[key] {
			faults = append(faults, e.Fault("metadata.name", fmt.Sprintf("%s is given twice; rename one", e)))
		}
		seen[key] = true
	}
	if len(faults) > 0 {
		return p.reportFaults(faults)
	}
	return nil
}

// create submits a job as it is written, so that the server's answers speak of the same fields.
func (s *server) create(ctx context.Context, e entry, dryRun ...string) (*kubeflow.Job, error) {
	options := metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun}
	result := s.Core.RESTClient().Post().AbsPath("/apis", e.APIVersion).
		Namespace(cmp.Or(e.Namespace, s.namespace)).Resource(e.JobKind().Resource()).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").
		Body(e.JSON).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	// Not strictly, since a newer server may answer with more fields.
	object, err := runtime.Decode(install.Codecs.UniversalDeserializer(), data)
	if err != nil {
		return nil, err
	}
	return install.ToJob(object)
}

// refused puts a server's complaints about an object at their lines.
func (p *plugin) refused(e entry, err error) error {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsInvalid(err) && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0:
		var faults manifest.Faults
		for _, cause := range status.ErrStatus.Details.Causes {
			faults = append(faults, e.Fault(cause.Field, cause.Message))
		}
		return p.reportFaults(faults)
	case apierrors.IsAlreadyExists(err):
		return nameTaken(e.String())
	case unserved(err) && e.GroupVersionKind().Version == "v2":
		return errNotInstalled
	case unserved(err):
		return fmt.Errorf("this cluster does not serve %s in %s; try 'kubectl train convert --to v2'", e.Kind, e.APIVersion)
	}
	return fmt.Errorf("submitting %s: %w", e, err)
}

func nameTaken(ref string) error {
	return fmt.Errorf("%[1]s already exists. Give the new job another name, repeat the old one with 'kubectl train rerun %[1]s', or remove it with 'kubectl delete %[1]s'", ref)
}

// apply applies objects that are not jobs, on the server's side.
func (p *plugin) apply(ctx context.Context, s *server, others []entry) error {
	local, err := s.isLocal(ctx)
	if err != nil {
		return err
	}
	if local {
		for _, e := range others {
			p.warn(fmt.Sprintf("skipping %s: local mode runs only training jobs", e))
		}
		return nil
	}
	client, err := dynamic.NewForConfig(s.config)
	if err != nil {
		return err
	}
	mapper, err := p.flags.ToRESTMapper()
	if err != nil {
		return err
	}
	for _, e := range others {
		gvk := e.GroupVersionKind()
		mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
		if err != nil {
			return fmt.Errorf("applying %s: %w", e, err)
		}
		var resource dynamic.ResourceInterface = client.Resource(mapping.Resource)
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			resource = client.Resource(mapping.Resource).Namespace(cmp.Or(e.Namespace, s.namespace))
		}
		options := metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, Force: new(true)}
		if _, err := resource.Patch(ctx, e.Name, types.ApplyPatchType, e.JSON, options); err != nil {
			return p.refused(e, err)
		}
		p.screen.Notef("%s applied", e)
	}
	return nil
}
