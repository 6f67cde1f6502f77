# mpirun starts one rank on each of two workers.
#   On this machine:  kubectl train run --local examples/mpi/job.yaml
#   On a cluster:     kubectl apply -k examples/mpi && kubectl train run examples/mpi/job.yaml
apiVersion: kubeflow.org/v2
kind: MPIJob
metadata:
  name: allreduce
spec:
  sshAuthMountPath: /home/mpiuser/.ssh
  launcher:
    template:
      spec:
        securityContext: {runAsUser: 1000}
        containers:
          - name: mpi
            image: &image ghcr.io/kubeflow/trainer/deepspeed-runtime:v2.2.0 # Open MPI, mpi4py and sshd
            command: [mpirun, --allow-run-as-root, -x, PYTHONPATH, python, -um, allreduce]
            env:
              - {name: PYTHONPATH, value: "/scripts:examples/mpi"}
  worker:
    replicas: 2
    template:
      spec:
        securityContext: {runAsUser: 1000}
        containers:
          - name: mpi
            image: *image
            command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
            readinessProbe:
              tcpSocket: {port: 2222}
              periodSeconds: 2
            volumeMounts:
              - {name: scripts, mountPath: /scripts}
        volumes:
          - {name: scripts, configMap: {name: mpi-example}}
