apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: training-apiserver
  namespace: training-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: training-apiserver
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: training-controller
  namespace: training-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: training-controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: training-etcd
  namespace: training-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: training-etcd
