package admin

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// isWorkload reports whether the object is Kueue's record of a job. Kueue finishes a Workload as soon
// as it has no owner, never admits a job whose Workload is finished, and makes a new one for a job that has none.
func (d *dependent) isWorkload() bool {
	return d.resource.GroupResource() == schema.GroupResource{Group: "kueue.x-k8s.io", Resource: "workloads"}
}

// queuedByKueue also knows a job with no queue label, which Kueue can be set to manage.
func queuedByKueue(job *kubeflow.Job, owned []*dependent) bool {
	return job.Labels["kueue.x-k8s.io/queue-name"] != "" || job.Spec.RunPolicy.ManagedBy == kubeflow.ManagedByMultiKueue ||
		slices.ContainsFunc(owned, (*dependent).isWorkload)
}

// forgetAdmission takes out of the templates what names the last admission. Kueue gives up on a job in which it differs from the next.
func forgetAdmission(job *kubeflow.Job) {
	for i := range job.Spec.Roles {
		template := &job.Spec.Roles[i].Template
		delete(template.Annotations, "kueue.x-k8s.io/workload")
		delete(template.Labels, "kueue.x-k8s.io/cluster-queue-name")
		delete(template.Labels, "kueue.x-k8s.io/local-queue-name")
	}
}
