//go:build cluster

package outage

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/training-apiserver/training-apiserver/test/harness"
)

const notebookCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notebooks.kubeflow.org}
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: Notebook, plural: notebooks}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

// useBareCluster points KUBECONFIG at a second control plane, with nothing of ours on it.
func useBareCluster(t *testing.T) {
	t.Helper()
	first, err := url.Parse(harness.New(t).Run("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}"))
	harness.Must(t, err)
	port, err := strconv.Atoi(first.Port())
	harness.Must(t, err)
	dir := filepath.Join(t.TempDir(), "cluster")
	t.Setenv("PLANE_PORT", strconv.Itoa(port+7))
	t.Setenv("CLUSTER_DIR", dir)
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	cluster := func(verb string) {
		if output, err := exec.Command(harness.Path("hack/cluster"), verb).CombinedOutput(); err != nil {
			t.Fatalf("hack/cluster %s: %v\n%s", verb, err, output)
		}
	}
	cluster("bare")
	t.Cleanup(func() { cluster("down") })
}

func TestNoLayoutHidesSomeoneElsesCRD(t *testing.T) {
	useBareCluster(t)
	k := harness.New(t)
	k.Apply(notebookCRD)
	k.Run("wait", "--for=create", "apiservice/v1.kubeflow.org")
	k.Eventually(func() error {
		return k.In("apiVersion: kubeflow.org/v1\nkind: Notebook\nmetadata: {name: notes}").Try("create", "-f", "-").Err
	})
	k.Run("create", "namespace", "training")

	for _, layout := range []string{"overlays/shared-group", "base", "overlays/one-namespace", "overlays/migrated", "overlays/ha"} {
		k.Within("").Run("apply", "-k", harness.Path("artifacts/"+layout))
		k.Await("apiservice/v1.kubeflow.org", "{.spec.service}", "")
		k.Await("notebooks.v1.kubeflow.org", harness.Names, "notes")
	}
}
