package v1

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/utils/ptr"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// sharedFields points at the fields that a job of any kind has.
// +protobuf=false
// +k8s:openapi-gen=false
type sharedFields struct {
	kind   *kubeflow.JobKind
	meta   *metav1.ObjectMeta
	roles  *map[ReplicaType]ReplicaSpec
	policy *RunPolicy
	early  *EarlyRunPolicy
	status *JobStatus
}

// toInternal converts the shared fields, given the settings that are particular to the kind.
func (in sharedFields) toInternal(out *kubeflow.Job, settings kubeflow.Settings, s conversion.Scope) error {
	dialect := Dialects()[in.kind]
	out.ObjectMeta = *in.meta
	out.Spec = kubeflow.JobSpec{Framework: in.kind.Framework, Settings: settings}
	out.Status = StatusToInternal(in.status)
	policy := &out.Spec.RunPolicy
	err := errors.Join(
		RolesToInternal(*in.roles, dialect.RolesField, out, s),
		Convert_v1_RunPolicy_To_kubeflow_RunPolicy(in.policy, policy, s),
	)
	kubeflow.RespellString(out, kubeflow.CleanPodPolicy(in.early.CleanPodPolicy), "spec.cleanPodPolicy", &policy.CleanPodPolicy, "spec.runPolicy.cleanPodPolicy")
	kubeflow.Respell(out, in.early.BackoffLimit, "spec.backoffLimit", &policy.BackoffLimit, "spec.runPolicy.backoffLimit")
	kubeflow.Respell(out, in.early.ActiveDeadlineSeconds, "spec.activeDeadlineSeconds", &policy.ActiveDeadlineSeconds, "spec.runPolicy.activeDeadlineSeconds")
	kubeflow.Respell(out, in.early.TTLSecondsAfterFinished, "spec.ttlSecondsAfterFinished", &policy.TTLSecondsAfterFinished, "spec.runPolicy.ttlSecondsAfterFinished")
	dialect.Complete(out)
	return err
}

func (out sharedFields) fromInternal(in *kubeflow.Job, s conversion.Scope) error {
	*out.meta = in.ObjectMeta
	*out.status = StatusFromInternal(in)
	err := errors.Join(
		RolesFromInternal(in, out.roles, s),
		Convert_kubeflow_RunPolicy_To_v1_RunPolicy(&in.Spec.RunPolicy, out.policy, s),
	)
	if ptr.Deref(out.policy.BackoffLimit, 0) == kubeflow.UnlimitedRetries {
		out.policy.BackoffLimit = nil
	}
	Dialects()[out.kind].Annotate(in, out.meta)
	return err
}

// Convert_kubeflow_RunPolicy_To_v1_RunPolicy drops the fields that a Dialect carries.
func Convert_kubeflow_RunPolicy_To_v1_RunPolicy(in *kubeflow.RunPolicy, out *RunPolicy, s conversion.Scope) error {
	return autoConvert_kubeflow_RunPolicy_To_v1_RunPolicy(in, out, s)
}

// Convert_v1_ElasticPolicy_To_kubeflow_ElasticPolicy leaves nProcPerNode to the job's conversion.
func Convert_v1_ElasticPolicy_To_kubeflow_ElasticPolicy(in *ElasticPolicy, out *kubeflow.ElasticPolicy, s conversion.Scope) error {
	return autoConvert_v1_ElasticPolicy_To_kubeflow_ElasticPolicy(in, out, s)
}
