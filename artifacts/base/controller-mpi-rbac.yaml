# MPIJob's SSH keys.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-controller-mpi
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-controller-mpi
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: training-controller-mpi}
subjects:
- {kind: ServiceAccount, name: training-controller, namespace: training-system}
---
# MPIJob's exec method: the controller must hold what it grants to a launcher.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-controller-mpi-exec
rules:
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-controller-mpi-exec
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: training-controller-mpi-exec}
subjects:
- {kind: ServiceAccount, name: training-controller, namespace: training-system}
