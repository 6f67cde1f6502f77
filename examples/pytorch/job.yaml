# DistributedDataParallel on two ranks, started by torchrun.
#   On this machine:  kubectl train run --local examples/pytorch/job.yaml
#   On a cluster:     kubectl apply -k examples/pytorch && kubectl train run examples/pytorch/job.yaml
apiVersion: kubeflow.org/v2
kind: PyTorchJob
metadata:
  name: ddp
spec:
  nprocPerNode: "1"
  master:
    template: &template
      spec:
        containers:
          - name: pytorch
            image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
            command: [torchrun, --module, ddp]
            env:
              - {name: PYTHONPATH, value: "/scripts:examples/pytorch"}
            volumeMounts:
              - {name: scripts, mountPath: /scripts}
        volumes:
          - {name: scripts, configMap: {name: pytorch-example}}
  worker:
    template: *template
