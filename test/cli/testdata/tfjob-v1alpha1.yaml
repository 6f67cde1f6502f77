apiVersion: kubeflow.org/v1alpha1
kind: TFJob
metadata:
  name: classic
spec:
  tensorboard:
    logDir: /data/runs
  replicaSpecs:
    # With no type, this is the master.
    - tfPort: 3333
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - {name: tensorflow, image: mnist, command: [echo, trained]}
