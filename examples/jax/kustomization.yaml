# The scripts, for a cluster: kubectl apply -k examples/jax
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: jax-example
    files: [data_parallel.py]
    options: {disableNameSuffixHash: true}
