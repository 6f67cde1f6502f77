//go:build node

package node

import (
	"fmt"
	"strings"
	"testing"

	"github.com/training-apiserver/training-apiserver/test/harness"
)

// In the base layout the servers come back; in the highly available one they never go.
func TestJobsOutliveTheServersPods(t *testing.T) {
	k := harness.New(t)
	system := k.Within("training-system")
	suspended := strings.Replace(harness.TFJob("v2", "kept"), "spec: {", "spec: {runPolicy: {suspend: true}, ", 1)
	k.Apply(suspended)
	uid := k.Get("tfjob/kept", "{.metadata.uid}")
	replicated := system.Get("deployment/training-apiserver", "{.spec.replicas}") != "1"

	for _, workload := range strings.Fields(system.Run("get", "deployments,statefulsets", "-o", "name")) {
		system.Run("rollout", "restart", workload)
		writes := 0
		k.Eventually(func() error {
			if writes++; replicated {
				k.Run("annotate", "tfjob/kept", "--overwrite", fmt.Sprint("write=", writes))
			}
			return system.Try("rollout", "status", workload, "--timeout=1s").Err
		})
	}
	k.Await("tfjob/kept", "{.metadata.uid}", uid)
	k.Run("patch", "tfjob/kept", "--type=merge", "-p", `{"spec": {"runPolicy": {"suspend": false}}}`)
	k.Await("pods", harness.Names, "kept-worker-0 kept-worker-1")
}
