# Prefers v1, so that scripts which parse `kubectl get` keep working.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: APIService, name: v1.kubeflow.org}
  patch: |
    - {op: replace, path: /spec/versionPriority, value: 60}
- target: {kind: Deployment, name: training-apiserver}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --preferred-version=v1}
