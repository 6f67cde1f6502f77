apiVersion: v1
kind: ConfigMap
metadata: {name: script}
---
apiVersion: kubeflow.org/v1alpha1
kind: TFJob
metadata: {name: stock}
spec:
  tfImage: tensorflow/tensorflow:1.15.5
  schedulerName: batch
  terminationPolicy: {chief: {replicaName: WORKER, replicaIndex: 0}}
  replicaSpecs:
    - tfReplicaType: WORKER # trains
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: mnist
              args:
                - >
                  folded
                  text
    - {tfReplicaType: PS, replicas: 2}
---
apiVersion: kubeflow.org/v1alpha2
kind: TFJob
metadata: {generateName: estimator-}
spec:
  ttlSecondsAfterFinished: 60
  tfReplicaSpecs:
    chief: &role
      restartPolicy: ExitCode
      template:
        metadata: {labels: {team: vision}}
        spec: {containers: [{name: tensorflow, image: mnist}, {name: proxy, image: proxy}]}
    Evaluator: *role
    Worker: {<<: *role, replicas: 3}
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: dynamic
  annotations:
    training.kubeflow.org/v2-settings: "runPolicy: {startDeadlineSeconds: 900}"
spec:
  cleanPodPolicy: All # where early v1 had it
  enableDynamicWorker: true
  tfReplicaSpecs:
    PS: {template: {spec: {containers: [{name: tensorflow, image: mnist}]}}}
    Worker: {replicas: 2, template: {spec: {containers: [{name: tensorflow, image: mnist}]}}}
