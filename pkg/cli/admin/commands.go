// Package admin holds the plugin's commands for whoever runs the cluster:
// install, uninstall, migrate, backup and restore. Each keeps its progress in
// the cluster, so running it again finishes an interrupted run.
package admin

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Commands returns the commands, for the cluster that flags name.
func Commands(flags *genericclioptions.ConfigFlags, streams genericiooptions.IOStreams) []*cobra.Command {
	t := target{flags: flags, streams: streams}
	commands := []*cobra.Command{installCommand(t), uninstallCommand(t), migrateCommand(t)}
	for _, cmd := range commands {
		cmd.PostRun = t.refreshDiscovery
	}
	return append(commands, backupCommand(t), restoreCommand(t))
}

// target is a cluster to which no connection has been made yet.
type target struct {
	flags   *genericclioptions.ConfigFlags
	streams genericiooptions.IOStreams
}

// refreshDiscovery rewrites kubectl's cache, which would hide the new kinds and versions for hours.
func (t target) refreshDiscovery(*cobra.Command, []string) {
	if client, err := t.flags.ToDiscoveryClient(); err == nil {
		client.Invalidate()
		_, _, _ = client.ServerGroupsAndResources() // The cache is only a convenience.
	}
}

// bind makes the command connect and then call run.
func (t target) bind(cmd *cobra.Command, run func(ctx context.Context, c *cluster, args []string) error) *cobra.Command {
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "How long to wait for each step")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := t.flags.ToRESTConfig()
		if err != nil {
			return err
		}
		c, err := connect(config, t.streams, *timeout)
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}
