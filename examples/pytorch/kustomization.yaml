# The scripts, for a cluster: kubectl apply -k examples/pytorch
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: pytorch-example
    files: [ddp.py]
    options: {disableNameSuffixHash: true}
