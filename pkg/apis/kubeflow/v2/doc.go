// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow
// +k8s:defaulter-gen=TypeMeta
// +k8s:protobuf-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=org.kubeflow.v2
// +groupName=kubeflow.org

// Package v2 is the preferred and stored version of every kind of job.
package v2
