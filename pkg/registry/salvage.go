package registry

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/klog/v2"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// salvagingOptions puts a salvager between a kind's store and etcd.
type salvagingOptions struct {
	generic.RESTOptionsGetter
	kind *kubeflow.JobKind
}

func (s salvagingOptions) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := s.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err != nil {
		return options, err
	}
	config := *options.StorageConfig
	config.Transformer = salvager{cmp.Or(config.Transformer, identity.NewEncryptCheckTransformer()), config.Codec, s.kind}
	options.StorageConfig = &config
	return options, nil
}

// salvager stands a failed job in for stored bytes that do not decode. Otherwise one damaged
// value would fail every list of its kind, and could not even be deleted. It is a transformer
// because only those are told the key. A failure to decrypt passes through: that is a missing
// key, which affects every job and can be mended.
type salvager struct {
	value.Transformer
	codec runtime.Codec
	kind  *kubeflow.JobKind
}

func (s salvager) TransformFromStorage(ctx context.Context, stored []byte, dataCtx value.Context) ([]byte, bool, error) {
	data, stale, err := s.Transformer.TransformFromStorage(ctx, stored, dataCtx)
	if err != nil {
		return nil, false, err
	}
	key, job := string(dataCtx.AuthenticatedData()), s.kind.New()
	name, namespace := path.Base(key), path.Base(path.Dir(key))
	damage := runtime.DecodeInto(s.codec, data, job)
	if damage == nil && job.GetName() == name && job.GetNamespace() == namespace {
		return data, stale, nil
	}
	damage = cmp.Or(damage, fmt.Errorf("it names %s/%s", job.GetNamespace(), job.GetName()))
	klog.ErrorS(damage, "A stored job does not decode, and is served as failed", "key", key)

	standIn := &kubeflow.Job{ObjectMeta: salvageMetadata(key, data), Spec: kubeflow.JobSpec{Framework: s.kind.Framework}}
	standIn.Name, standIn.Namespace = name, namespace
	standIn.Spec.RunPolicy.CleanPodPolicy = kubeflow.CleanPodPolicyNone
	standIn.Status.CompletionTime = &standIn.CreationTimestamp
	standIn.Status.Conditions = []metav1.Condition{{
		Type: kubeflow.JobFailed, Status: metav1.ConditionTrue, Reason: "Undecodable", LastTransitionTime: standIn.CreationTimestamp,
		Message: fmt.Sprintf("The stored job is damaged (%.200q). Delete it, and submit or restore it again.", damage.Error()),
	}}
	data, err = runtime.Encode(s.codec, s.kind.Wrap(standIn))
	return data, false, err
}

// salvageMetadata keeps the UID if it can be read, since a job's pods are deleted when that changes.
func salvageMetadata(key string, data []byte) metav1.ObjectMeta {
	var envelope runtime.Unknown
	var object metav1.PartialObjectMetadata
	// Each call fills in what precedes the damage.
	_ = envelope.Unmarshal(bytes.TrimPrefix(data, []byte("k8s\x00")))
	_ = object.Unmarshal(envelope.Raw)
	return metav1.ObjectMeta{
		UID:               cmp.Or(object.UID, types.UID(uuid.NewSHA1(uuid.NameSpaceURL, []byte(key)).String())),
		CreationTimestamp: cmp.Or(object.CreationTimestamp, metav1.Unix(0, 0)),
	}
}
