//go:build cluster

package outage

import (
	"strings"
	"testing"

	"github.com/training-apiserver/training-apiserver/test/harness"
)

func TestAWorkerThatSucceedsAndIsDeletedWhileTheControllerIsDownIsCounted(t *testing.T) {
	k := harness.New(t)
	k.StartTFJob("v2", "j")
	harness.Attach(t, "stop", "controller")
	k.Succeed("j-worker-1")
	k.Run("delete", "pod", "j-worker-1", "--wait=false")
	harness.Attach(t, "start", "controller")

	k.Await("tfjob/j", "{.status.replicaStatuses.worker.succeededIndexes}", "1")
	k.Await("pods", harness.Names, "j-worker-0")
	k.Succeed("j-worker-0")
	k.Run("wait", "tfjob/j", "--for=condition=Succeeded", "--timeout=60s")
	k.Await("pods", harness.Names, "j-worker-0")
}

// withGangScheduler gives the cluster a bare PodGroup kind, and restarts the controller to use it.
func withGangScheduler(t *testing.T, k harness.Kubectl, scheduler, group, version string) {
	t.Helper()
	k.ApplyGlobal(strings.NewReplacer("GROUP", group, "VERSION", version).Replace(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {plural: podgroups, kind: PodGroup}
  versions: [{name: VERSION, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`))
	k.Run("wait", "crd/podgroups."+group, "--for=condition=Established")
	k.Run("apply", "-f", harness.Path("artifacts/components/gang-scheduling/rbac.yaml"))
	harness.Attach(t, "start", "controller", "--gang-scheduler-name="+scheduler)
	t.Cleanup(func() { harness.Attach(t, "start", "controller") })
}

func TestVolcanoHoldsPodsBackUntilItAdmitsTheGroup(t *testing.T) {
	const groups = "podgroups.scheduling.volcano.sh"
	k := harness.New(t)
	withGangScheduler(t, k, "volcano", "scheduling.volcano.sh", "v1beta1")
	k.Apply(harness.TFJob("v2", "j"))
	k.Await("tfjob/j", "{.status.waiting.reason}", "GangPending")
	k.Await("pods", harness.Names, "")
	k.Await(groups+"/j", "{.spec.minMember} {.metadata.generation}", "2 1")

	k.Run("patch", groups+"/j", "--type=merge", "-p", `{"status": {"phase": "Inqueue"}}`)
	k.Await("pods", "{..schedulerName}", "volcano volcano")
	version := k.Get(groups+"/j", "{.metadata.resourceVersion}")
	k.Succeed("j-worker-1")
	k.Await("tfjob/j", "{.status.replicaStatuses.worker.succeeded}", "1")
	k.Await(groups+"/j", "{.metadata.resourceVersion}", version)
	k.Succeed("j-worker-0")
	k.Await(groups, harness.Names, "")
}

func TestSchedulerPluginsGetThePodsAtOnce(t *testing.T) {
	const groups = "podgroups.scheduling.x-k8s.io"
	k := harness.New(t)
	withGangScheduler(t, k, "coscheduler", "scheduling.x-k8s.io", "v1alpha1")
	k.Apply(strings.Replace(harness.TFJob("v2", "j"), "spec: {", "spec: {enableDynamicWorker: true, ", 1))
	k.Await("pods", `{..scheduling\.x-k8s\.io/pod-group}`, "j j")
	k.Run("scale", "tfjob/j", "--replicas=3")
	k.Await(groups+"/j", "{.spec.minMember}", "3")
	k.Run("patch", "tfjob/j", "--type=merge", "-p", `{"spec": {"runPolicy": {"suspend": true}}}`)
	k.Await("pods,"+groups, harness.Names, "")
}
