package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func installCommand(t target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the API server and the controller",
		Long: `Checks the cluster, applies the manifests and waits until jobs can be submitted.
Run it again to upgrade: a flag that you leave out keeps its last value.`,
		Example: `  kubectl train install
  kubectl train install --ha --storage-class fast
  kubectl train install --free-versions    # beside Notebook, Profile or PodDefault`,
		Args: cobra.NoArgs,
	}
	new(layout).addFlags(cmd.Flags())
	dryRun := cmd.Flags().Bool("dry-run", false, "Check the cluster and print the manifests, and change nothing")
	return t.bind(cmd, func(ctx context.Context, c *cluster, _ []string) error {
		return c.install(ctx, cmd.Flags(), *dryRun)
	})
}

func (c *cluster) install(ctx context.Context, flags *pflag.FlagSet, dryRun bool) error {
	out := c.streams.Out
	if dryRun {
		c.streams.Out = c.streams.ErrOut // Standard output is for the manifests alone.
	}
	if err := c.checkIdle(ctx, "install"); err != nil {
		return err
	}
	g, err := c.surveyGroup(ctx)
	if err != nil {
		return err
	} else if len(g.jobCRDs) > 0 {
		return fmt.Errorf("another operator's CRDs are here (%s), and installing would get their jobs' pods deleted: "+
			"run `kubectl train migrate`, which takes the jobs over. Nothing was changed", g.jobCRDNames())
	}
	l, err := c.chooseLayout(ctx, layout{}, flags, g)
	if err != nil {
		return err
	}
	m, err := l.render()
	if err != nil {
		return err
	}
	if dryRun {
		var printer printers.YAMLPrinter
		for _, object := range m.all() {
			err = errors.Join(err, printer.PrintObj(object, out))
		}
		return err
	}

	if slices.ContainsFunc(g.ours, func(version string) bool { return !slices.Contains(l.versions, version) }) {
		// The garbage collector would get 404 for every owner named in a version that we give up.
		if err := c.withdraw(ctx, g, "install"); err != nil {
			return err
		}
	}
	if err := c.prune(ctx, m.all()); err != nil {
		return err
	}
	if err := c.startServer(ctx, m); errors.Is(err, errRefused) {
		// With the rest in place, this is the state from which restore starts.
		return errors.Join(err, c.apply(ctx, slices.Concat(m.registration, m.controller)))
	} else if err != nil {
		return err
	}
	if err := c.register(ctx, m); err != nil {
		return err
	}
	if err := c.attach(ctx, l.versions); err != nil {
		return err
	}
	if err := c.startController(ctx, m); err != nil {
		return err
	}
	c.say("Installed in namespace %s, serving %s at %s.", systemNamespace, kubeflow.GroupName, strings.Join(l.versions, ", "))
	return nil
}

// checkIdle refuses a command that would spoil another, interrupted one, or that the user has no right to.
func (c *cluster) checkIdle(ctx context.Context, command string) error {
	if err := c.checkRights(ctx); err != nil {
		return err
	}
	if freeze, err := c.readFreeze(ctx); err != nil {
		return err
	} else if freeze != nil {
		return errors.New("a migration is under way: run `kubectl train migrate` to finish it first")
	}
	controller, err := c.deployment(ctx, controllerDeployment)
	if controller != nil && controller.Annotations[pausedByAnnotation] == "restore" && command == "install" {
		return errors.New("a restore is under way: run `kubectl train restore` to finish it first")
	}
	return err
}

func (c *cluster) startServer(ctx context.Context, m *manifests) error {
	c.say("Starting the API server")
	if err := c.apply(ctx, m.server); err != nil {
		return err
	}
	return c.awaitServer(ctx)
}

// register applies the APIServices, and waits until our server answers at each.
func (c *cluster) register(ctx context.Context, m *manifests) error {
	c.say("Registering the job API")
	return forEach(ctx, m.registration, func(ctx context.Context, apiService *unstructured.Unstructured) error {
		name := apiService.GetName()
		// kube-apiserver keeps a CRD's own APIService for a moment, and reverts whatever is applied over it.
		err := c.await(ctx, "APIService "+name+" to be free", func(ctx context.Context) error {
			present, err := c.metadata.Resource(apiServices).Get(ctx, name, metav1.GetOptions{})
			if err == nil && present.Labels["kube-aggregator.kubernetes.io/automanaged"] != "" {
				return errors.New("a CRD still uses that version")
			}
			return ignoreNotFound(err)
		})
		if err != nil {
			return err
		}
		if err := c.apply(ctx, []*unstructured.Unstructured{apiService}); err != nil {
			return err
		}
		return c.awaitVersion(ctx, versionOf(name))
	})
}

// awaitVersion waits for discovery and for a real request: an APIService is Available even while requests fail.
func (c *cluster) awaitVersion(ctx context.Context, version string) error {
	groupVersion := kubeflow.GroupName + "/" + version
	return c.await(ctx, groupVersion, func(ctx context.Context) error {
		_, lists, discoveryErr := c.kube.Discovery().ServerGroupsAndResources()
		for _, list := range lists {
			if list.GroupVersion == groupVersion && len(list.APIResources) > 0 {
				resource, _, _ := strings.Cut(list.APIResources[0].Name, "/")
				return c.kube.Discovery().RESTClient().Get().AbsPath("/apis", groupVersion, resource).Param("limit", "1").MaxRetries(0).Do(ctx).Error()
			}
		}
		return errors.Join(errors.New("discovery does not list it"), discoveryErr)
	})
}

func (c *cluster) startController(ctx context.Context, m *manifests) error {
	c.say("Starting the controller")
	if err := c.apply(ctx, m.controller); err != nil {
		return err
	}
	if err := c.resumeController(ctx); err != nil {
		return err
	}
	return c.awaitController(ctx)
}
