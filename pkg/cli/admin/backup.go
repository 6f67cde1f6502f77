package admin

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func backupCommand(t target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save every job of every namespace to a file",
		Long: `Writes every job, with all its fields and its status, to a file that only you can read.
The file appears whole or not at all. With FILE "-", the backup goes to standard output.`,
		Example: `  kubectl train backup jobs-$(date +%F).json`,
		Args:    cobra.ExactArgs(1),
	}
	overwrite := cmd.Flags().Bool("overwrite", false, "Replace the file if it exists")
	return t.bind(cmd, func(ctx context.Context, c *cluster, args []string) error {
		return c.backup(ctx, args[0], *overwrite)
	})
}

func (c *cluster) backup(ctx context.Context, path string, overwrite bool) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf(`%s is not a regular file: name one, or "-" for standard output`, path)
	} else if err == nil && !overwrite {
		return fmt.Errorf("%s exists: choose another name, or add --overwrite", path)
	}
	jobs, err := c.listJobs(ctx, ourResources()...)
	if err != nil {
		return fmt.Errorf("%w\nA backup needs the job API, and the right to list jobs in every namespace", err)
	}
	a := &archive{jobs: jobs}
	if path == "-" {
		return a.encode(c.streams.Out)
	}
	if err := a.write(path); err != nil {
		return err
	}
	c.say("Saved %s to %s.", count(len(jobs), "job"), path)
	return nil
}

func ourResources() []schema.GroupVersionResource {
	var resources []schema.GroupVersionResource
	for _, kind := range kubeflow.Kinds {
		resources = append(resources, jobResource(kind, storageVersion))
	}
	return resources
}

// listJobs reads jobs as the server sends them, so that a field which this program does not know is kept.
func (c *cluster) listJobs(ctx context.Context, resources ...schema.GroupVersionResource) ([]*unstructured.Unstructured, error) {
	var jobs []*unstructured.Unstructured
	for _, resource := range resources {
		err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.objects.Resource(resource).List(ctx, options)
		}).EachListItem(ctx, metav1.ListOptions{}, func(job runtime.Object) error {
			jobs = append(jobs, job.(*unstructured.Unstructured))
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s at %s: %w", resource.GroupResource(), resource.Version, err)
		}
	}
	return jobs, nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
