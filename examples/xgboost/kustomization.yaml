# The scripts, for a cluster: kubectl apply -k examples/xgboost
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: xgboost-example
    files: [boosted_trees.py]
    options: {disableNameSuffixHash: true}
