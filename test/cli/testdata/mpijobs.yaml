apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: ssh}
spec:
  slotsPerWorker: 4
  mpiImplementation: Intel
  runLauncherAsWorker: true
  mpiReplicaSpecs:
    Launcher: {template: {spec: {containers: [{name: launcher, image: pi, command: [mpirun, pi]}]}}}
    Worker: {replicas: 2, template: {spec: {containers: [{name: worker, image: pi}]}}}
---
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {name: exec}
spec:
  mainContainer: worker
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: launcher, image: pi, resources: {limits: {nvidia.com/gpu: 1}}}]}}
    Worker: {replicas: 2, template: {spec: {containers: [{name: worker, image: pi}]}}}
