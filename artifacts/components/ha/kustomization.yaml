# Two API servers on a three-member etcd with mutual TLS, and two controllers.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- etcd.yaml
- etcd-rbac.yaml
- disruption-budgets.yaml
labels:
- pairs:
    app.kubernetes.io/part-of: training-apiserver
  includeTemplates: true
patches:
- path: apiserver.yaml
- path: controller.yaml
- target: {kind: Deployment, name: training-apiserver}
  patch: |
    - {op: test, path: /spec/template/spec/containers/0/args/0, value: --data-dir=/data}
    - op: replace
      path: /spec/template/spec/containers/0/args/0
      value: --etcd-servers=https://training-etcd-0.training-etcd:2379,https://training-etcd-1.training-etcd:2379,https://training-etcd-2.training-etcd:2379
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --etcd-cafile=/certs/ca.crt}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --etcd-certfile=/certs/tls.pem}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --etcd-keyfile=/certs/tls.pem}
- patch: |
    $patch: delete
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: training-apiserver-data, namespace: training-system}
