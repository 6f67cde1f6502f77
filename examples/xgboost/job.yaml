# A master and a worker grow the same trees from different samples.
#   On this machine:  kubectl train run --local examples/xgboost/job.yaml
#   On a cluster:     kubectl apply -k examples/xgboost && kubectl train run examples/xgboost/job.yaml
apiVersion: kubeflow.org/v2
kind: XGBoostJob
metadata:
  name: boosted-trees
spec:
  master:
    template: &template
      spec:
        containers:
          - name: xgboost
            image: ghcr.io/kubeflow/trainer/xgboost-runtime:latest
            command: [python, -m, boosted_trees]
            env:
              - {name: PYTHONPATH, value: "/scripts:examples/xgboost"}
            volumeMounts:
              - {name: scripts, mountPath: /scripts}
        volumes:
          - {name: scripts, configMap: {name: xgboost-example}}
  worker:
    template: *template
