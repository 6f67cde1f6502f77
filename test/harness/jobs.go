package harness

import "fmt"

// Names is a JSONPath template for the names in a list.
const Names = "{.items[*].metadata.name}"

// TFJob returns the manifest, in v1 or v2, of a job with two workers.
func TFJob(version, name string) string {
	const worker = `{replicas: 2, template: {spec: {containers: [{name: tensorflow, image: "train:1"}]}}}`
	spec := map[string]string{"v1": "{tfReplicaSpecs: {Worker: %s}}", "v2": "{worker: %s}"}[version]
	return fmt.Sprintf("apiVersion: kubeflow.org/%s\nkind: TFJob\nmetadata: {name: %s}\nspec: "+spec, version, name, worker)
}

// StartTFJob submits TFJob's manifest in a namespace with no pods, and waits for the job's.
func (k Kubectl) StartTFJob(version, name string) {
	k.t.Helper()
	k.Apply(TFJob(version, name))
	k.Await("pods", Names, name+"-worker-0 "+name+"-worker-1")
}

// Succeed does for a pod what a kubelet would once its container has exited 0.
func (k Kubectl) Succeed(pod string) {
	k.t.Helper()
	k.Run("patch", "pod", pod, "--subresource=status", "--type=merge", "-p", `{"status": {"phase": "Succeeded", "containerStatuses": [
		{"name": "tensorflow", "image": "train:1", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": {"exitCode": 0}}}]}}`)
}
