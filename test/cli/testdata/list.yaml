apiVersion: v1
kind: List
items:
  - apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    metadata: {name: static}
    spec:
      nprocPerNode: "8"
      pytorchReplicaSpecs:
        Master: &role {replicas: 1, template: {spec: {containers: [{name: pytorch, image: bert}]}}}
        Worker: *role
  - apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    metadata: {name: elastic}
    spec:
      elasticPolicy: {maxReplicas: 4, minReplicas: 1, nProcPerNode: 2}
      pytorchReplicaSpecs: {Worker: *role}
  - apiVersion: kubeflow.org/v1
    kind: XGBoostJob
    metadata: {name: trees}
    spec:
      xgbReplicaSpecs:
        Master: {replicas: 1, template: {spec: {containers: [{name: xgboost, image: trees}]}}}
        Worker: {replicas: 2, template: {spec: {containers: [{name: xgboost, image: trees}]}}}
  - apiVersion: kubeflow.org/v1
    kind: PaddleJob
    metadata: {name: paddle}
    spec:
      paddleReplicaSpecs:
        Worker: {replicas: 2, template: {spec: {containers: [{name: paddle, image: ernie}]}}}
  - apiVersion: kubeflow.org/v1
    kind: JAXJob
    metadata: {name: spmd}
    spec:
      jaxReplicaSpecs:
        Worker: {replicas: 2, template: {spec: {containers: [{name: jax, image: spmd}]}}}
