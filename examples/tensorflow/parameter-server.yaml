# A chief drives two workers, with the weights on two parameter servers.
#   On this machine:  kubectl train run --local examples/tensorflow/parameter-server.yaml
#   On a cluster:     kubectl apply -k examples/tensorflow && kubectl train run examples/tensorflow/parameter-server.yaml
apiVersion: kubeflow.org/v2
kind: TFJob
metadata:
  name: parameter-server
spec:
  chief:
    template: &template
      spec:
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
  ps:
    replicas: 2
    template: *template
  worker:
    replicas: 2
    template: *template
