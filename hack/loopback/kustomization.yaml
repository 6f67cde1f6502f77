# What hack/attach applies: the base, with the servers outside the cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../artifacts/base
patches:
- target: {kind: Deployment|PersistentVolumeClaim}
  patch: |
    $patch: delete
    kind: Any
    metadata: {name: any}
- target: {kind: Service}
  patch: |
    - {op: replace, path: /spec, value: {type: ExternalName, externalName: localhost}}
