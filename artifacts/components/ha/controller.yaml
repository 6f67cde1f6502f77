apiVersion: apps/v1
kind: Deployment
metadata:
  name: training-controller
  namespace: training-system
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: training-controller
