# The scripts, for a cluster: kubectl apply -k examples/mpi
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: mpi-example
    files: [allreduce.py]
    options: {disableNameSuffixHash: true}
