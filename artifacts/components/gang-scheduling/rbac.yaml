apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-controller-gang
rules:
- apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-controller-gang
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: training-controller-gang}
subjects:
- {kind: ServiceAccount, name: training-controller, namespace: training-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-priority-reader
rules:
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-priority-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: training-priority-reader}
subjects:
- {kind: ServiceAccount, name: training-controller, namespace: training-system}
