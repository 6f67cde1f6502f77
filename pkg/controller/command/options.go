// Package command is the controller's command line.
package command

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-base/version"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/controller"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
	"github.com/training-apiserver/training-apiserver/pkg/runner/kube"
)

const (
	systemNamespace = "training-system"
	// off is the address that means no listener.
	off = "0"
)

type options struct {
	runner     kube.Options
	kubeconfig string
	kinds      []string
	threads    int
	qps        float32
	burst      int

	leaderElect                             bool
	leaseName, leaseNamespace               string
	metricsAddress, probeAddress, profiling string

	directURL, directCA, directName string
}

// New returns the controller's command.
func New() *cobra.Command {
	o := &options{}
	command := &cobra.Command{
		Use: "controller", Short: "Runs Kubeflow training jobs as pods", Args: cobra.NoArgs,
		Version: version.Get().GitVersion, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.complete(); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return o.run(ctx)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", os.Getenv("KUBECONFIG"), "The cluster to work on. Without one, the cluster that the controller runs in.")
	flags.StringVar(&o.runner.Namespace, "namespace", os.Getenv("KUBEFLOW_NAMESPACE"), "The one namespace to work in. Without one, all.")
	flags.StringSliceVar(&o.kinds, "enable-scheme", nil, "A kind of job to run, such as tfjob. May be repeated. Without one, all.")
	flags.StringVar(&o.runner.Site.GangScheduler, "gang-scheduler-name", "", `"volcano", or the name of a scheduler built from scheduler-plugins.`)
	flags.StringVar(&o.runner.Site.ClusterDomain, "cluster-domain", framework.DefaultClusterDomain, "The cluster's DNS domain.")
	flags.BoolVar(&o.runner.MPIExec, "mpi-exec", true, "Run MPIJobs whose launch method is Exec. This takes rights to Roles and pods/exec.")
	flags.StringVar(&o.runner.Site.HelperImage, "mpi-exec-image", framework.DefaultHelperImage, "The controller's own image, from which such a launcher gets its helper.")
	flags.IntVar(&o.threads, "controller-threads", controller.DefaultThreads, "How many jobs are worked on at once.")
	flags.Float32Var(&o.qps, "kube-api-qps", 0, "The most requests a second to each API server. With 0, the servers set the pace.")
	flags.IntVar(&o.burst, "kube-api-burst", 0, "The most requests at once under --kube-api-qps. With 0, one second's worth.")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "Work only while holding a lease, so that several copies can run.")
	flags.StringVar(&o.leaseName, "leader-election-id", "training-controller", "The name of that lease.")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", systemNamespace, "The namespace of that lease.")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "Where to serve /metrics, or 0 for nowhere.")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "Where to serve /healthz and /readyz, or 0 for nowhere.")
	flags.StringVar(&o.profiling, "profiling-bind-address", off, "Where to serve /debug/pprof, or 0 for nowhere.")
	flags.StringVar(&o.directURL, "apiserver-url", "", "Reach the training API server at this URL, and through the host only when that fails.")
	flags.StringVar(&o.directCA, "apiserver-ca-configmap", systemNamespace+"/training-apiserver-ca", "NAMESPACE/NAME of the ConfigMap whose ca.crt signs that server's certificate.")
	flags.StringVar(&o.directName, "apiserver-name", "training-apiserver."+systemNamespace+".svc", "The name in that certificate.")
	command.AddCommand(installHelperCommand(), execHelperCommand())
	return command
}

// complete checks the flags, and fills in what follows from them.
func (o *options) complete() error {
	var errs []error
	for _, name := range o.kinds {
		kind := kubeflow.FindKind(strings.TrimSpace(name))
		if kind == nil {
			var known []string
			for _, kind := range kubeflow.Kinds {
				known = append(known, strings.ToLower(kind.Name))
			}
			errs = append(errs, fmt.Errorf("--enable-scheme: there is no kind %q; use one of %s", name, strings.Join(known, ", ")))
		} else if !slices.Contains(o.runner.Kinds, kind) {
			o.runner.Kinds = append(o.runner.Kinds, kind)
		}
	}
	if len(o.kinds) == 0 {
		o.runner.Kinds = kubeflow.Kinds
	}
	site := &o.runner.Site
	if strings.EqualFold(site.GangScheduler, framework.Volcano) {
		site.GangScheduler = framework.Volcano
	}
	site.ClusterDomain = strings.Trim(site.ClusterDomain, ".")
	if faults := validation.IsDNS1123Subdomain(site.ClusterDomain); len(faults) > 0 {
		errs = append(errs, fmt.Errorf("--cluster-domain: %s", faults[0]))
	}
	if o.threads < 1 {
		errs = append(errs, errors.New("--controller-threads must be at least 1"))
	}
	if o.qps < 0 || o.burst < 0 {
		errs = append(errs, errors.New("--kube-api-qps and --kube-api-burst must not be negative"))
	}
	if target, err := url.Parse(o.directURL); o.directURL != "" && (err != nil || target.Scheme != "https" || target.Host == "") {
		errs = append(errs, errors.New("--apiserver-url must have the form https://HOST[:PORT]"))
	}
	if namespace, name, _ := strings.Cut(o.directCA, "/"); namespace == "" || name == "" {
		errs = append(errs, errors.New("--apiserver-ca-configmap must have the form NAMESPACE/NAME"))
	}
	return errors.Join(errs...)
}
