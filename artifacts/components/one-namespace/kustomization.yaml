# Limits the controller, and its rights, to the existing namespace "training".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: ClusterRoleBinding, name: training-controller.*}
  options: {allowKindChange: true}
  patch: |
    - {op: replace, path: /kind, value: RoleBinding}
    - {op: add, path: /metadata/namespace, value: training}
- target: {kind: Deployment, name: training-controller}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --namespace=training}
