# Turns off MPIJob's exec method, and with it the right to exec into pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: ClusterRole.*|RoleBinding, name: training-controller-mpi-exec}
  patch: |
    $patch: delete
    kind: Any
    metadata: {name: any}
- target: {kind: Deployment, name: training-controller}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --mpi-exec=false}
