package v1alpha1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
)

// SetDefaults_TFJob leaves tfImage itself empty, so that only a job that sets it is warned about it.
// +k8s:defaulter-gen=covers
func SetDefaults_TFJob(job *TFJob) {
	spec := &job.Spec
	spec.CleanupPodPolicy = cmp.Or(spec.CleanupPodPolicy, v1.CleanPodPolicyAll)
	for i := range spec.ReplicaSpecs {
		role := &spec.ReplicaSpecs[i]
		role.TFReplicaType = cmp.Or(role.TFReplicaType, Master)
		// A stock template that was read back follows an edit of tfImage.
		readBack := (role.IsDefaultPS || role.LowerCaseIsDefaultPS) && isStockServer(role.Template, "")
		if role.TFReplicaType.role() == kubeflow.PS && (role.Template == nil || readBack) {
			role.Template = new(kubeflow.StockParameterServer(spec.stockImage()))
		}
		pod := &corev1.PodSpec{}
		if role.Template != nil {
			pod = &role.Template.Spec
		}
		kubeflow.TFJobKind.DefaultRole(&role.Replicas, new(kubeflow.RestartPolicy), pod)
		kubeflow.Default(&role.TFPort, kubeflow.TFJobKind.PortOf(pod))
		pod.SchedulerName = cmp.Or(spec.SchedulerName, pod.SchedulerName)
	}
}

func (s *TFJobSpec) stockImage() string {
	return cmp.Or(s.TFImage, kubeflow.DefaultTensorFlowImage)
}

// isStockServer reports whether the template is the stock server's, in the image or, if that is empty, in any.
func isStockServer(template *corev1.PodTemplateSpec, image string) bool {
	if template == nil || len(template.Spec.Containers) != 1 {
		return false
	}
	stock := kubeflow.StockParameterServer(cmp.Or(image, template.Spec.Containers[0].Image))
	stock.Spec.SchedulerName = template.Spec.SchedulerName
	return equality.Semantic.DeepEqual(template, &stock)
}
