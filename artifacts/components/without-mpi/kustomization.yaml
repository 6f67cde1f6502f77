# Runs no MPIJob, so the controller needs neither Secrets nor exec.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: ClusterRole.*|RoleBinding, name: training-controller-mpi.*}
  patch: |
    $patch: delete
    kind: Any
    metadata: {name: any}
- target: {kind: Deployment, name: training-controller}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-scheme=jaxjob}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-scheme=paddlejob}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-scheme=pytorchjob}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-scheme=tfjob}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-scheme=xgboostjob}
