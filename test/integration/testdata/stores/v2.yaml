jobs:
- apiVersion: kubeflow.org/v2
  kind: TFJob
  metadata:
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:chief:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:enableDynamicWorker: {}
          f:evaluator:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:ps:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:runPolicy:
            f:activeDeadlineSeconds: {}
            f:backoffLimit: {}
            f:cleanPodPolicy: {}
            f:failureRules: {}
            f:lostNodeTimeoutSeconds: {}
            f:managedBy: {}
            f:restartScope: {}
            f:schedulingPolicy:
              f:minAvailable: {}
              f:minResources:
                f:cpu: {}
              f:priorityClass: {}
              f:queue: {}
              f:scheduleTimeoutSeconds: {}
            f:sidecarGraceSeconds: {}
            f:startDeadlineSeconds: {}
            f:suspend: {}
            f:ttlSecondsAfterFinished: {}
          f:servicePerReplica: {}
          f:successPolicy: {}
          f:worker:
            f:replicas: {}
            f:restartPolicy: {}
            f:template:
              f:metadata:
                f:labels:
                  f:a: {}
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
                    f:ports:
                      k:{"containerPort":3333,"protocol":"TCP"}:
                        .: {}
                        f:containerPort: {}
                        f:name: {}
      manager: file
      operation: Apply
      time: "2027-01-02T08:58:24Z"
    name: j
    namespace: default
    resourceVersion: "7"
    uid: de7fccdd-89ac-4253-95a9-0a85a2d5f9d2
  spec:
    chief:
      replicas: 1
      restartPolicy: Never
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    enableDynamicWorker: true
    evaluator:
      replicas: 1
      restartPolicy: Never
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    ps:
      replicas: 1
      restartPolicy: Never
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    runPolicy:
      activeDeadlineSeconds: 600
      backoffLimit: 3
      cleanPodPolicy: All
      failureRules:
      - action: Fail
        exitCodes:
          operator: In
          values:
          - 42
        reasons:
        - Error
        roles:
        - worker
      lostNodeTimeoutSeconds: 300
      managedBy: kueue.x-k8s.io/multikueue
      restartScope: Job
      schedulingPolicy:
        minAvailable: 1
        minResources:
          cpu: "2"
        priorityClass: high
        queue: q
        scheduleTimeoutSeconds: 9
      sidecarGraceSeconds: 5
      startDeadlineSeconds: 60
      suspend: true
      ttlSecondsAfterFinished: 90
    servicePerReplica: true
    successPolicy: AllWorkers
    worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            a: b
        spec:
          containers:
          - image: train
            name: main
            ports:
            - containerPort: 3333
              name: tfjob-port
            resources: {}
  status:
    attempt: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: made
      observedGeneration: 1
      reason: TFJobCreated
      status: "True"
      type: Created
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: resumed
      reason: TFJobResumed
      status: "False"
      type: Suspended
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: runs
      reason: TFJobRunning
      status: "True"
      type: Running
    failures:
    - exitCode: 137
      message: killed
      node: node-1
      pod: j-worker-0
      reason: OOMKilled
      time: "2026-01-01T00:00:01Z"
    ledger:
      jobRestarts: 1
      lastDisruptedPod: j-worker-1
      lastDisruptionTime: "2026-01-01T00:00:01Z"
      lastWorkerLossTime: "2026-01-01T00:00:01Z"
      replicas:
      - abandoned: true
        indexes: "0"
        restartTime: "2026-01-01T00:00:02Z"
        retries: 1
        role: worker
        serial: 1
        setbacks: 1
      restartTime: "2026-01-01T00:00:02Z"
      rolesDigest: ab12
      runningAttempt: 2
    observedGeneration: 1
    replicaStatuses:
      worker:
        active: 1
        ready: 1
        succeeded: 1
        succeededIndexes: "1"
    restarts: 1
    startTime: "2026-01-01T00:00:00Z"
    waiting:
      message: soon
      pod: j-worker-0
      reason: BackOff
- apiVersion: kubeflow.org/v2
  kind: TFJob
  metadata:
    annotations:
      training.kubeflow.org/legacy-fields: '{"tfImage":"tf","tensorboard":{"logDir":"/logs"},"roleOrder":["worker","ps"]}'
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:cleanupPodPolicy: {}
          f:replicaSpecs: {}
          f:tensorboard:
            .: {}
            f:logDir: {}
          f:terminationPolicy:
            .: {}
            f:chief:
              .: {}
              f:replicaIndex: {}
              f:replicaName: {}
          f:tfImage: {}
      manager: integration.test
      operation: Update
      time: "2027-01-02T08:58:24Z"
    name: old
    namespace: default
    resourceVersion: "15"
    uid: b6e1b1a5-bd7b-463a-a76b-dadefc58ccbf
  spec:
    ps:
      replicas: 1
      restartPolicy: OnFailure
      template:
        metadata: {}
        spec:
          containers:
          - command:
            - python
            - -c
            - |
              import json, os
              import tensorflow as tf
              config = json.loads(os.environ["TF_CONFIG"])
              task = config["task"]
              cluster = tf.train.ClusterSpec(config["cluster"])
              tf.distribute.Server(cluster, job_name=task["type"], task_index=task["index"], protocol="grpc").join()
            image: tf
            name: tensorflow
            resources: {}
          restartPolicy: OnFailure
    runPolicy:
      backoffLimit: 2147483647
      cleanPodPolicy: All
      restartScope: Replica
      sidecarGraceSeconds: 30
      suspend: false
    successPolicy: Worker0
    worker:
      replicas: 1
      restartPolicy: Always
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
  status:
    completionTime: "2026-01-01T00:00:00Z"
    conditions:
    - lastTransitionTime: null
      message: ""
      reason: ""
      status: "True"
      type: Failed
    failureReason: DeadlineExceeded
    replicaStatuses: {}
- apiVersion: kubeflow.org/v2
  kind: PyTorchJob
  metadata:
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:elasticPolicy:
            f:maxReplicas: {}
            f:maxRestarts: {}
            f:metrics: {}
            f:minReplicas: {}
            f:rdzvBackend: {}
            f:rdzvConf: {}
            f:rdzvHost: {}
            f:rdzvId: {}
            f:rdzvPort: {}
            f:standalone: {}
          f:master:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:nprocPerNode: {}
          f:runPolicy:
            f:activeDeadlineSeconds: {}
            f:backoffLimit: {}
            f:cleanPodPolicy: {}
            f:failureRules: {}
            f:lostNodeTimeoutSeconds: {}
            f:managedBy: {}
            f:restartScope: {}
            f:schedulingPolicy:
              f:minAvailable: {}
              f:minResources:
                f:cpu: {}
              f:priorityClass: {}
              f:queue: {}
              f:scheduleTimeoutSeconds: {}
            f:sidecarGraceSeconds: {}
            f:startDeadlineSeconds: {}
            f:suspend: {}
            f:ttlSecondsAfterFinished: {}
          f:servicePerReplica: {}
          f:worker:
            f:replicas: {}
            f:restartPolicy: {}
            f:template:
              f:metadata:
                f:labels:
                  f:a: {}
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
                    f:ports:
                      k:{"containerPort":3333,"protocol":"TCP"}:
                        .: {}
                        f:containerPort: {}
                        f:name: {}
      manager: file
      operation: Apply
      time: "2027-01-02T08:58:24Z"
    name: j
    namespace: default
    resourceVersion: "9"
    uid: 15af8c34-cdb1-4677-a561-24f3152cb20d
  spec:
    elasticPolicy:
      maxReplicas: 4
      maxRestarts: 2
      metrics:
      - resource:
          name: cpu
          target:
            averageUtilization: 80
            type: Utilization
        type: Resource
      minReplicas: 1
      rdzvBackend: etcd
      rdzvConf:
      - key: k
        value: v
      rdzvHost: etcd
      rdzvId: x
      rdzvPort: 2379
      standalone: true
    master:
      replicas: 1
      restartPolicy: OnFailure
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    nprocPerNode: "2"
    runPolicy:
      activeDeadlineSeconds: 600
      backoffLimit: 3
      cleanPodPolicy: All
      failureRules:
      - action: Fail
        exitCodes:
          operator: In
          values:
          - 42
        reasons:
        - Error
        roles:
        - worker
      lostNodeTimeoutSeconds: 300
      managedBy: kueue.x-k8s.io/multikueue
      restartScope: Job
      schedulingPolicy:
        minAvailable: 1
        minResources:
          cpu: "2"
        priorityClass: high
        queue: q
        scheduleTimeoutSeconds: 9
      sidecarGraceSeconds: 5
      startDeadlineSeconds: 60
      suspend: true
      ttlSecondsAfterFinished: 90
    servicePerReplica: true
    worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            a: b
        spec:
          containers:
          - image: train
            name: main
            ports:
            - containerPort: 3333
              name: tfjob-port
            resources: {}
  status:
    attempt: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: made
      observedGeneration: 1
      reason: TFJobCreated
      status: "True"
      type: Created
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: resumed
      reason: TFJobResumed
      status: "False"
      type: Suspended
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: runs
      reason: TFJobRunning
      status: "True"
      type: Running
    failures:
    - exitCode: 137
      message: killed
      node: node-1
      pod: j-worker-0
      reason: OOMKilled
      time: "2026-01-01T00:00:01Z"
    ledger:
      jobRestarts: 1
      lastDisruptedPod: j-worker-1
      lastDisruptionTime: "2026-01-01T00:00:01Z"
      lastWorkerLossTime: "2026-01-01T00:00:01Z"
      replicas:
      - abandoned: true
        indexes: "0"
        restartTime: "2026-01-01T00:00:02Z"
        retries: 1
        role: worker
        serial: 1
        setbacks: 1
      restartTime: "2026-01-01T00:00:02Z"
      rolesDigest: ab12
      runningAttempt: 2
    observedGeneration: 1
    replicaStatuses:
      worker:
        active: 1
        ready: 1
        succeeded: 1
        succeededIndexes: "1"
    restarts: 1
    startTime: "2026-01-01T00:00:00Z"
    waiting:
      message: soon
      pod: j-worker-0
      reason: BackOff
- apiVersion: kubeflow.org/v2
  kind: MPIJob
  metadata:
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:execContainer: {}
          f:launchMethod: {}
          f:launcher:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:launcherCreationPolicy: {}
          f:mpiImplementation: {}
          f:runLauncherAsWorker: {}
          f:runPolicy:
            f:activeDeadlineSeconds: {}
            f:backoffLimit: {}
            f:cleanPodPolicy: {}
            f:failureRules: {}
            f:lostNodeTimeoutSeconds: {}
            f:managedBy: {}
            f:restartScope: {}
            f:schedulingPolicy:
              f:minAvailable: {}
              f:minResources:
                f:cpu: {}
              f:priorityClass: {}
              f:queue: {}
              f:scheduleTimeoutSeconds: {}
            f:sidecarGraceSeconds: {}
            f:startDeadlineSeconds: {}
            f:suspend: {}
            f:ttlSecondsAfterFinished: {}
          f:servicePerReplica: {}
          f:slotsPerWorker: {}
          f:sshAuthMountPath: {}
          f:worker:
            f:replicas: {}
            f:restartPolicy: {}
            f:template:
              f:metadata:
                f:labels:
                  f:a: {}
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
                    f:ports:
                      k:{"containerPort":3333,"protocol":"TCP"}:
                        .: {}
                        f:containerPort: {}
                        f:name: {}
      manager: file
      operation: Apply
      time: "2027-01-02T08:58:24Z"
    name: j
    namespace: default
    resourceVersion: "11"
    uid: 17aa4486-f4ed-4317-842b-e0355291fd3b
  spec:
    execContainer: main
    launchMethod: Exec
    launcher:
      replicas: 1
      restartPolicy: Never
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    launcherCreationPolicy: AtStartup
    mpiImplementation: MPICH
    runLauncherAsWorker: true
    runPolicy:
      activeDeadlineSeconds: 600
      backoffLimit: 3
      cleanPodPolicy: All
      failureRules:
      - action: Fail
        exitCodes:
          operator: In
          values:
          - 42
        reasons:
        - Error
        roles:
        - worker
      lostNodeTimeoutSeconds: 300
      managedBy: kueue.x-k8s.io/multikueue
      restartScope: Job
      schedulingPolicy:
        minAvailable: 1
        minResources:
          cpu: "2"
        priorityClass: high
        queue: q
        scheduleTimeoutSeconds: 9
      sidecarGraceSeconds: 5
      startDeadlineSeconds: 60
      suspend: true
      ttlSecondsAfterFinished: 90
    servicePerReplica: true
    slotsPerWorker: 4
    sshAuthMountPath: /home/u/.ssh
    worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            a: b
        spec:
          containers:
          - image: train
            name: main
            ports:
            - containerPort: 3333
              name: tfjob-port
            resources: {}
  status:
    attempt: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: made
      observedGeneration: 1
      reason: TFJobCreated
      status: "True"
      type: Created
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: resumed
      reason: TFJobResumed
      status: "False"
      type: Suspended
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: runs
      reason: TFJobRunning
      status: "True"
      type: Running
    failures:
    - exitCode: 137
      message: killed
      node: node-1
      pod: j-worker-0
      reason: OOMKilled
      time: "2026-01-01T00:00:01Z"
    ledger:
      jobRestarts: 1
      lastDisruptedPod: j-worker-1
      lastDisruptionTime: "2026-01-01T00:00:01Z"
      lastWorkerLossTime: "2026-01-01T00:00:01Z"
      replicas:
      - abandoned: true
        indexes: "0"
        restartTime: "2026-01-01T00:00:02Z"
        retries: 1
        role: worker
        serial: 1
        setbacks: 1
      restartTime: "2026-01-01T00:00:02Z"
      rolesDigest: ab12
      runningAttempt: 2
    observedGeneration: 1
    replicaStatuses:
      worker:
        active: 1
        ready: 1
        succeeded: 1
        succeededIndexes: "1"
    restarts: 1
    startTime: "2026-01-01T00:00:00Z"
    waiting:
      message: soon
      pod: j-worker-0
      reason: BackOff
- apiVersion: kubeflow.org/v2
  kind: XGBoostJob
  metadata:
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:master:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:runPolicy:
            f:activeDeadlineSeconds: {}
            f:backoffLimit: {}
            f:cleanPodPolicy: {}
            f:failureRules: {}
            f:lostNodeTimeoutSeconds: {}
            f:managedBy: {}
            f:restartScope: {}
            f:schedulingPolicy:
              f:minAvailable: {}
              f:minResources:
                f:cpu: {}
              f:priorityClass: {}
              f:queue: {}
              f:scheduleTimeoutSeconds: {}
            f:sidecarGraceSeconds: {}
            f:startDeadlineSeconds: {}
            f:suspend: {}
            f:ttlSecondsAfterFinished: {}
          f:servicePerReplica: {}
          f:worker:
            f:replicas: {}
            f:restartPolicy: {}
            f:template:
              f:metadata:
                f:labels:
                  f:a: {}
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
                    f:ports:
                      k:{"containerPort":3333,"protocol":"TCP"}:
                        .: {}
                        f:containerPort: {}
                        f:name: {}
      manager: file
      operation: Apply
      time: "2027-01-02T08:58:24Z"
    name: j
    namespace: default
    resourceVersion: "13"
    uid: 03c2ddc5-3a95-47b3-b246-3d298a85a710
  spec:
    master:
      replicas: 1
      restartPolicy: Never
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    runPolicy:
      activeDeadlineSeconds: 600
      backoffLimit: 3
      cleanPodPolicy: All
      failureRules:
      - action: Fail
        exitCodes:
          operator: In
          values:
          - 42
        reasons:
        - Error
        roles:
        - worker
      lostNodeTimeoutSeconds: 300
      managedBy: kueue.x-k8s.io/multikueue
      restartScope: Job
      schedulingPolicy:
        minAvailable: 1
        minResources:
          cpu: "2"
        priorityClass: high
        queue: q
        scheduleTimeoutSeconds: 9
      sidecarGraceSeconds: 5
      startDeadlineSeconds: 60
      suspend: true
      ttlSecondsAfterFinished: 90
    servicePerReplica: true
    worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            a: b
        spec:
          containers:
          - image: train
            name: main
            ports:
            - containerPort: 3333
              name: tfjob-port
            resources: {}
  status:
    attempt: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: made
      observedGeneration: 1
      reason: TFJobCreated
      status: "True"
      type: Created
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: resumed
      reason: TFJobResumed
      status: "False"
      type: Suspended
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: runs
      reason: TFJobRunning
      status: "True"
      type: Running
    failures:
    - exitCode: 137
      message: killed
      node: node-1
      pod: j-worker-0
      reason: OOMKilled
      time: "2026-01-01T00:00:01Z"
    ledger:
      jobRestarts: 1
      lastDisruptedPod: j-worker-1
      lastDisruptionTime: "2026-01-01T00:00:01Z"
      lastWorkerLossTime: "2026-01-01T00:00:01Z"
      replicas:
      - abandoned: true
        indexes: "0"
        restartTime: "2026-01-01T00:00:02Z"
        retries: 1
        role: worker
        serial: 1
        setbacks: 1
      restartTime: "2026-01-01T00:00:02Z"
      rolesDigest: ab12
      runningAttempt: 2
    observedGeneration: 1
    replicaStatuses:
      worker:
        active: 1
        ready: 1
        succeeded: 1
        succeededIndexes: "1"
    restarts: 1
    startTime: "2026-01-01T00:00:00Z"
    waiting:
      message: soon
      pod: j-worker-0
      reason: BackOff
- apiVersion: kubeflow.org/v2
  kind: JAXJob
  metadata:
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:runPolicy:
            f:activeDeadlineSeconds: {}
            f:backoffLimit: {}
            f:cleanPodPolicy: {}
            f:failureRules: {}
            f:lostNodeTimeoutSeconds: {}
            f:managedBy: {}
            f:restartScope: {}
            f:schedulingPolicy:
              f:minAvailable: {}
              f:minResources:
                f:cpu: {}
              f:priorityClass: {}
              f:queue: {}
              f:scheduleTimeoutSeconds: {}
            f:sidecarGraceSeconds: {}
            f:startDeadlineSeconds: {}
            f:suspend: {}
            f:ttlSecondsAfterFinished: {}
          f:servicePerReplica: {}
          f:worker:
            f:replicas: {}
            f:restartPolicy: {}
            f:template:
              f:metadata:
                f:labels:
                  f:a: {}
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
                    f:ports:
                      k:{"containerPort":3333,"protocol":"TCP"}:
                        .: {}
                        f:containerPort: {}
                        f:name: {}
      manager: file
      operation: Apply
      time: "2027-01-02T08:58:24Z"
    name: j
    namespace: default
    resourceVersion: "5"
    uid: 3ef1c36f-2976-4077-a96c-669844dd28f3
  spec:
    runPolicy:
      activeDeadlineSeconds: 600
      backoffLimit: 3
      cleanPodPolicy: All
      failureRules:
      - action: Fail
        exitCodes:
          operator: In
          values:
          - 42
        reasons:
        - Error
        roles:
        - worker
      lostNodeTimeoutSeconds: 300
      managedBy: kueue.x-k8s.io/multikueue
      restartScope: Job
      schedulingPolicy:
        minAvailable: 1
        minResources:
          cpu: "2"
        priorityClass: high
        queue: q
        scheduleTimeoutSeconds: 9
      sidecarGraceSeconds: 5
      startDeadlineSeconds: 60
      suspend: true
      ttlSecondsAfterFinished: 90
    servicePerReplica: true
    worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            a: b
        spec:
          containers:
          - image: train
            name: main
            ports:
            - containerPort: 3333
              name: tfjob-port
            resources: {}
  status:
    attempt: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: made
      observedGeneration: 1
      reason: TFJobCreated
      status: "True"
      type: Created
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: resumed
      reason: TFJobResumed
      status: "False"
      type: Suspended
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: runs
      reason: TFJobRunning
      status: "True"
      type: Running
    failures:
    - exitCode: 137
      message: killed
      node: node-1
      pod: j-worker-0
      reason: OOMKilled
      time: "2026-01-01T00:00:01Z"
    ledger:
      jobRestarts: 1
      lastDisruptedPod: j-worker-1
      lastDisruptionTime: "2026-01-01T00:00:01Z"
      lastWorkerLossTime: "2026-01-01T00:00:01Z"
      replicas:
      - abandoned: true
        indexes: "0"
        restartTime: "2026-01-01T00:00:02Z"
        retries: 1
        role: worker
        serial: 1
        setbacks: 1
      restartTime: "2026-01-01T00:00:02Z"
      rolesDigest: ab12
      runningAttempt: 2
    observedGeneration: 1
    replicaStatuses:
      worker:
        active: 1
        ready: 1
        succeeded: 1
        succeededIndexes: "1"
    restarts: 1
    startTime: "2026-01-01T00:00:00Z"
    waiting:
      message: soon
      pod: j-worker-0
      reason: BackOff
- apiVersion: kubeflow.org/v2
  kind: PaddleJob
  metadata:
    creationTimestamp: "2027-01-02T08:58:24Z"
    generation: 1
    managedFields:
    - apiVersion: kubeflow.org/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:master:
            f:replicas: {}
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
          f:runPolicy:
            f:activeDeadlineSeconds: {}
            f:backoffLimit: {}
            f:cleanPodPolicy: {}
            f:failureRules: {}
            f:lostNodeTimeoutSeconds: {}
            f:managedBy: {}
            f:restartScope: {}
            f:schedulingPolicy:
              f:minAvailable: {}
              f:minResources:
                f:cpu: {}
              f:priorityClass: {}
              f:queue: {}
              f:scheduleTimeoutSeconds: {}
            f:sidecarGraceSeconds: {}
            f:startDeadlineSeconds: {}
            f:suspend: {}
            f:ttlSecondsAfterFinished: {}
          f:servicePerReplica: {}
          f:worker:
            f:replicas: {}
            f:restartPolicy: {}
            f:template:
              f:metadata:
                f:labels:
                  f:a: {}
              f:spec:
                f:containers:
                  k:{"name":"main"}:
                    .: {}
                    f:image: {}
                    f:name: {}
                    f:ports:
                      k:{"containerPort":3333,"protocol":"TCP"}:
                        .: {}
                        f:containerPort: {}
                        f:name: {}
      manager: file
      operation: Apply
      time: "2027-01-02T08:58:24Z"
    name: j
    namespace: default
    resourceVersion: "3"
    uid: d4d3c762-ed68-48cb-a9cd-e8f0b3192cd2
  spec:
    master:
      replicas: 2
      restartPolicy: OnFailure
      template:
        metadata: {}
        spec:
          containers:
          - image: train
            name: main
            resources: {}
    runPolicy:
      activeDeadlineSeconds: 600
      backoffLimit: 3
      cleanPodPolicy: All
      failureRules:
      - action: Fail
        exitCodes:
          operator: In
          values:
          - 42
        reasons:
        - Error
        roles:
        - worker
      lostNodeTimeoutSeconds: 300
      managedBy: kueue.x-k8s.io/multikueue
      restartScope: Job
      schedulingPolicy:
        minAvailable: 1
        minResources:
          cpu: "2"
        priorityClass: high
        queue: q
        scheduleTimeoutSeconds: 9
      sidecarGraceSeconds: 5
      startDeadlineSeconds: 60
      suspend: true
      ttlSecondsAfterFinished: 90
    servicePerReplica: true
    worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            a: b
        spec:
          containers:
          - image: train
            name: main
            ports:
            - containerPort: 3333
              name: tfjob-port
            resources: {}
  status:
    attempt: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: made
      observedGeneration: 1
      reason: TFJobCreated
      status: "True"
      type: Created
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: resumed
      reason: TFJobResumed
      status: "False"
      type: Suspended
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: runs
      reason: TFJobRunning
      status: "True"
      type: Running
    failures:
    - exitCode: 137
      message: killed
      node: node-1
      pod: j-worker-0
      reason: OOMKilled
      time: "2026-01-01T00:00:01Z"
    ledger:
      jobRestarts: 1
      lastDisruptedPod: j-worker-1
      lastDisruptionTime: "2026-01-01T00:00:01Z"
      lastWorkerLossTime: "2026-01-01T00:00:01Z"
      replicas:
      - abandoned: true
        indexes: "0"
        restartTime: "2026-01-01T00:00:02Z"
        retries: 1
        role: worker
        serial: 1
        setbacks: 1
      restartTime: "2026-01-01T00:00:02Z"
      rolesDigest: ab12
      runningAttempt: 2
    observedGeneration: 1
    replicaStatuses:
      worker:
        active: 1
        ready: 1
        succeeded: 1
        succeededIndexes: "1"
    restarts: 1
    startTime: "2026-01-01T00:00:00Z"
    waiting:
      message: soon
      pod: j-worker-0
      reason: BackOff
