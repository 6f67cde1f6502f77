package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
	"github.com/training-apiserver/training-apiserver/pkg/cli/manifest"
	"github.com/training-apiserver/training-apiserver/pkg/cli/terminal"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
)

// readsFiles completes a command whose arguments are manifests.
func readsFiles(command *cobra.Command) *cobra.Command {
	command.Args = needs("one or more files, or - for standard input", 0)
	command.ValidArgsFunction = cobra.FixedCompletions(manifest.Extensions, cobra.ShellCompDirectiveFilterFileExt)
	// Fingers that know kubectl put -f before a file.
	command.Flags().BoolP("filename", "f", false, "")
	command.Flag("filename").Hidden = true
	return command
}

// entry is a valid document, and its job unless it is of another kind.
type entry struct {
	*manifest.Document
	job      *kubeflow.Job
	warnings manifest.Faults
}

func (e entry) isJob() bool { return e.job != nil }

// load reads and checks files. If any has a fault, it prints all faults and returns errReported with what is valid.
func (p *plugin) load(ctx context.Context, files []string) ([]entry, error) {
	var documents []*manifest.Document
	var faults manifest.Faults
	// Reading may wait for a terminal or a pipe, where Ctrl-C must still work.
	read := make(chan struct{})
	go func() {
		documents, faults = manifest.Read(files, p.In)
		close(read)
	}()
	select {
	case <-read:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var entries []entry
	for _, document := range documents {
		e := entry{Document: document}
		var invalid manifest.Faults
		if document.JobKind() != nil {
			e.job, e.warnings, invalid = document.Job()
		}
		if faults = append(faults, invalid...); len(invalid) == 0 {
			entries = append(entries, e)
		}
	}
	if len(faults) > 0 {
		return entries, p.reportFaults(faults)
	}
	return entries, nil
}

// loadJobs is load for a command that has nothing to do without a job.
func (p *plugin) loadJobs(ctx context.Context, files []string) ([]entry, error) {
	entries, err := p.load(ctx, files)
	if err == nil && !slices.ContainsFunc(entries, entry.isJob) {
		return nil, p.reportFaults(manifest.Faults{entries[0].Fault("kind",
			fmt.Sprintf("found no training job, only other kinds such as %s; the kinds are %s", entries[0].Kind, strings.Join(kindNames(), ", ")))})
	}
	return entries, err
}

func (p *plugin) reportFaults(faults manifest.Faults) error {
	for _, fault := range faults.Sorted() {
		p.screen.Notef("%s", fault)
	}
	return errReported
}

func (p *plugin) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check manifests, and say where each fault is",
		Long: `Check the jobs in YAML or JSON files with the server's own code. Each fault is
given with its file, line and field. Other kinds are checked only for syntax.

A cluster also checks pod templates in full, and may have policies of its own.
For those: kubectl create --dry-run=server -f FILE`,
		Example: `  kubectl train validate job.yaml
  kubectl train validate manifests/
  kustomize build . | kubectl train validate -`,
		RunE: func(command *cobra.Command, files []string) error {
			entries, err := p.loadJobs(command.Context(), files)
			for _, e := range entries {
				for _, warning := range e.warnings {
					p.screen.Notef("%s", warning)
				}
				verdict := "is valid"
				if e.job == nil {
					verdict = "is not a training job: skipped"
				}
				_, _ = fmt.Fprintln(p.screen, terminal.OneLine(e.String()), verdict)
			}
			return cmp.Or(err, p.screen.Err())
		},
	}
}

func (p *plugin) convertCommand() *cobra.Command {
	var version string
	command := &cobra.Command{
		Use:   "convert FILE... [--to VERSION]",
		Short: "Rewrite manifests in another API version",
		Long: `Print the files with each job rewritten in another version. A converted job runs
exactly as the original did: where the versions' defaults differ, the old value
is written out. Comments are kept, and other kinds are left as they are.`,
		Example: `  kubectl train convert old.yaml --to v2 > new.yaml
  kubectl get tfjob.v1.kubeflow.org mnist -o yaml | kubectl train convert -`,
		RunE: func(command *cobra.Command, files []string) error {
			return p.convert(command.Context(), files, strings.TrimPrefix(version, kubeflow.GroupName+"/"))
		},
	}
	command.Flags().StringVar(&version, "to", "v2", "The version to write: "+strings.Join(install.Versions, ", "))
	completeFlag(command, "to", oneOf(install.Versions...))
	return command
}

func (p *plugin) convert(ctx context.Context, files []string, version string) error {
	if !slices.Contains(install.Versions, version) {
		return usagef("--to is %q, but the versions are %s", version, strings.Join(install.Versions, ", "))
	}
	entries, err := p.load(ctx, files)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, entry.isJob) {
		p.warn("found no training job to convert")
	}
	texts := make([][]byte, len(entries))
	for i, e := range entries {
		if e.job == nil {
			texts[i], err = e.YAML()
		} else {
			texts[i], err = manifest.Write(e.job, version, e.Document)
		}
		if err != nil {
			return p.reportFaults(manifest.Faults{e.Fault("", err.Error())})
		}
	}
	_, err = terminal.Guard(p.Out).Write(bytes.Join(texts, []byte(manifest.Separator)))
	return err
}

func (p *plugin) renderCommand() *cobra.Command {
	var site framework.Site
	output := newOutput("yaml")
	command := &cobra.Command{
		Use:   "render FILE...",
		Short: "Print the pods and Service that a job would get",
		Long: `Print what the controller would create for each job: its Service, anything else
that its framework needs, and its pods with their environment. Generated keys
are left out.`,
		Example: `  kubectl train render job.yaml
  kubectl train render job.yaml -o name
  diff <(kubectl train render old.yaml) <(kubectl train render new.yaml)`,
		RunE: func(command *cobra.Command, files []string) error {
			entries, err := p.loadJobs(command.Context(), files)
			if err != nil {
				return err
			}
			var objects []runtime.Object
			for _, e := range entries {
				if e.job == nil {
					continue
				}
				e.job.Name = cmp.Or(e.job.Name, e.job.GenerateName+"xxxxx")
				e.job.Namespace = cmp.Or(e.job.Namespace, *p.flags.Namespace, metav1.NamespaceDefault)
				for _, object := range framework.Render(e.job, site) {
					objects = append(objects, object)
				}
			}
			return output.printAll(p.Out, objects)
		},
	}
	output.addFlags(command)
	command.Flags().StringVar(&site.ClusterDomain, "cluster-domain", framework.DefaultClusterDomain, "The cluster's DNS domain")
	command.Flags().StringVar(&site.GangScheduler, "gang-scheduler", "", "The gang scheduler that the controller uses, such as volcano")
	return command
}
