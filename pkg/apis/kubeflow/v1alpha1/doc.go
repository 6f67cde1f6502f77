// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow
// +k8s:defaulter-gen=TypeMeta
// +k8s:protobuf-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=org.kubeflow.v1alpha1
// +groupName=kubeflow.org

// Package v1alpha1 is the first version of TFJob. It is deprecated.
package v1alpha1
