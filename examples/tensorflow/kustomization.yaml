# The scripts, for a cluster: kubectl apply -k examples/tensorflow
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: tensorflow-example
    files: [multiworker.py, parameter_server.py, regression.py]
    options: {disableNameSuffixHash: true}
