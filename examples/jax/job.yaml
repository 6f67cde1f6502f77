# Two JAX processes share one batch.
#   On this machine:  kubectl train run --local examples/jax/job.yaml
#   On a cluster:     kubectl apply -k examples/jax && kubectl train run examples/jax/job.yaml
apiVersion: kubeflow.org/v2
kind: JAXJob
metadata:
  name: data-parallel
spec:
  worker:
    replicas: 2
    template:
      spec:
        containers:
          - name: jax
            image: nvcr.io/nvidia/jax:25.08-py3
            command: [python, -m, data_parallel]
            env:
              - {name: PYTHONPATH, value: "/scripts:examples/jax"}
              - {name: JAX_PLATFORMS, value: cpu}
            volumeMounts:
              - {name: scripts, mountPath: /scripts}
        volumes:
          - {name: scripts, configMap: {name: jax-example}}
