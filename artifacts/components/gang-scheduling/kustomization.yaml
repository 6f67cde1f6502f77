# Creates a PodGroup for each job. Name your scheduler in the last line.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
labels:
- pairs:
    app.kubernetes.io/part-of: training-apiserver
patches:
- target: {kind: Deployment, name: training-controller}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --gang-scheduler-name=volcano}
