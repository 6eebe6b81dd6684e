# What test_cluster.py profiles. The limits leave the emulated processors to the cluster, and the
# short pod's request keeps it short.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      securityContext: {runAsUser: 1000}
      containers:
        - name: native
          image: workloads:test
          command: [/chain, "100000"]
          resources: {requests: {cpu: 10m}, limits: {cpu: 150m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  selector: {matchLabels: {app: search}}
  template:
    metadata:
      labels: {app: search}
      annotations: {pyroscope.io/service_name: finder}
    spec:
      securityContext: {runAsUser: 1001}
      containers:
        - name: python
          image: workloads:test
          command: [python3, /python_spin.py]
          resources: {requests: {cpu: 10m}, limits: {cpu: 150m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: vault, namespace: shop}
spec:
  selector: {matchLabels: {app: vault}}
  template:
    metadata:
      labels: {app: vault}
      annotations: {smolder/profile: "false"}
    spec:
      containers:
        - name: private
          image: workloads:test
          command: [/bin/busybox, awk, "BEGIN { while (1) n++ }"]
          resources: {requests: {cpu: 10m}, limits: {cpu: 100m}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: "* * * * *"
  suspend: true
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: brief
              image: workloads:test
              command: [/chain, "1"]
              resources: {requests: {cpu: 1}}
