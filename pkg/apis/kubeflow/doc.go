// +k8s:deepcopy-gen=package
// +groupName=kubeflow.org

// Package kubeflow holds the internal form of a training job. Every kind in
// every version converts to the one Job type, so that validation, storage and
// the lifecycle are each written once.
package kubeflow
