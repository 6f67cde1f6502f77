// Command controller runs training jobs as pods. It is also the helper
// through which an MPI launcher execs into its workers.
package main

import (
	"os"

	"k8s.io/component-base/cli"

	"github.com/training-apiserver/training-apiserver/pkg/controller/command"
)

func main() {
	os.Exit(cli.Run(command.New()))
}
