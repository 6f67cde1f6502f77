// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow
// +k8s:defaulter-gen=TypeMeta
// +k8s:protobuf-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=org.kubeflow.v2beta1
// +groupName=kubeflow.org

// Package v2beta1 is the version of MPIJob that Kubeflow's mpi-operator serves.
package v2beta1
