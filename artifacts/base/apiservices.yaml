# The server fills in caBundle. Priorities stay below a CRD's 100, so that a
# group shared with CRDs keeps its preferred version.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v2.kubeflow.org
spec:
  group: kubeflow.org
  version: v2
  groupPriorityMinimum: 1000
  versionPriority: 50
  service: {name: training-apiserver, namespace: training-system, port: 443}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.kubeflow.org
spec:
  group: kubeflow.org
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 40
  service: {name: training-apiserver, namespace: training-system, port: 443}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v2beta1.kubeflow.org
spec:
  group: kubeflow.org
  version: v2beta1
  groupPriorityMinimum: 1000
  versionPriority: 30
  service: {name: training-apiserver, namespace: training-system, port: 443}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha2.kubeflow.org
spec:
  group: kubeflow.org
  version: v1alpha2
  groupPriorityMinimum: 1000
  versionPriority: 20
  service: {name: training-apiserver, namespace: training-system, port: 443}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.kubeflow.org
spec:
  group: kubeflow.org
  version: v1alpha1
  groupPriorityMinimum: 1000
  versionPriority: 10
  service: {name: training-apiserver, namespace: training-system, port: 443}
