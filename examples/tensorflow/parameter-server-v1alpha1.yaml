# The oldest API. The parameter server has no template, so it gets a stock one.
#   On this machine:  kubectl train run --local examples/tensorflow/parameter-server-v1alpha1.yaml
#   On a cluster:     kubectl apply -k examples/tensorflow && kubectl train run examples/tensorflow/parameter-server-v1alpha1.yaml
apiVersion: kubeflow.org/v1alpha1
kind: TFJob
metadata:
  name: stock-ps
spec:
  replicaSpecs:
    - tfReplicaType: MASTER
      template: &template
        spec:
          restartPolicy: Never
          containers:
            - name: tensorflow
              image: tensorflow/tensorflow:2.19.0
              command: [python, -um, parameter_server]
              env:
                - {name: PYTHONPATH, value: "/scripts:examples/tensorflow"}
                - {name: TF_CPP_MIN_LOG_LEVEL, value: "2"}
              volumeMounts:
                - {name: scripts, mountPath: /scripts}
          volumes:
            - {name: scripts, configMap: {name: tensorflow-example}}
    - tfReplicaType: WORKER
      replicas: 2
      template: *template
    - tfReplicaType: PS
