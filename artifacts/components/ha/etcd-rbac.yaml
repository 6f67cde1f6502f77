apiVersion: v1
kind: ServiceAccount
metadata:
  name: training-etcd
  namespace: training-system
---
# Members wait for the CA, which the API server's pods create.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: training-etcd
  namespace: training-system
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [training-etcd-ca]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: training-etcd
  namespace: training-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: training-etcd}
subjects:
- {kind: ServiceAccount, name: training-etcd, namespace: training-system}
- {kind: ServiceAccount, name: training-apiserver, namespace: training-system}
