package v1alpha2

import (
	"cmp"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	v1 "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/v1"
)

// SetDefaults_TFJob fills in what the job leaves out.
// +k8s:defaulter-gen=covers
func SetDefaults_TFJob(job *TFJob) {
	v1.DefaultRoles(kubeflow.TFJobKind, job.Spec.TFReplicaSpecs)
	job.Spec.CleanPodPolicy = cmp.Or(job.Spec.CleanPodPolicy, v1.CleanPodPolicyRunning)
}
