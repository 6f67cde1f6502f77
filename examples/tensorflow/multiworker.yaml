# Two workers train one model in step, and resume from a checkpoint if either is lost.
#   On this machine:  kubectl train run --local examples/tensorflow/multiworker.yaml
#   On a cluster:     kubectl apply -k examples/tensorflow && kubectl train run examples/tensorflow/multiworker.yaml
apiVersion: kubeflow.org/v2
kind: TFJob
metadata:
  name: multiworker
spec:
  runPolicy:
    restartScope: Job # the workers cannot rejoin one by one
  worker:
    replicas: 2
    restartPolicy: ExitCode
    template:
      spec:
        terminationGracePeriodSeconds: 2 # this strategy catches SIGTERM, and carries on
        containers:
          - name: tensorflow
            image: tensorflow/tensorflow:2.19.0
            command: [python, -um, multiworker, "--run-dir=runs/$(JOB_UID)"]
            workingDir: /work
            env:
              - {name: PYTHONPATH, value: "/scripts:examples/tensorflow"}
              - {name: TF_CPP_MIN_LOG_LEVEL, value: "2"}
              - name: JOB_UID # so that a new job never resumes an old one's checkpoint
                valueFrom:
                  fieldRef: {fieldPath: "metadata.annotations['training.kubeflow.org/job-uid']"}
            volumeMounts:
              - {name: scripts, mountPath: /scripts}
              - {name: work, mountPath: /work}
        volumes:
          - {name: scripts, configMap: {name: tensorflow-example}}
          - {name: work, emptyDir: {}} # use a persistentVolumeClaim to keep checkpoints on a cluster
