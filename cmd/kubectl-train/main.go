// Command kubectl-train is the kubectl plugin for training jobs.
package main

import (
	"os"

	"github.com/training-apiserver/training-apiserver/pkg/cli"
)

func main() {
	os.Exit(cli.Main())
}
