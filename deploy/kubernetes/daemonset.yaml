# smolder on every node. Set `image` to one built from deploy/Dockerfile, and `url` to your server.
apiVersion: v1
kind: Namespace
metadata:
  name: smolder
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: smolder
  namespace: smolder
data:
  smolder.conf: |
    [push]
    url = http://pyroscope.pyroscope.svc:4040

    [targets]
    host-root = /host

    [control]
    listen = 0.0.0.0:9460
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: smolder
  namespace: smolder
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: smolder
  template:
    metadata:
      labels:
        app.kubernetes.io/name: smolder
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9460"
    spec:
      # A sample names a process by the node's PID, and its files are opened through /proc.
      hostPID: true
      # Pods are named from the runtime's files, so smolder never calls the API server.
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: smolder
          image: smolder:0.1.0
          args: [daemon, --label, hostname=$(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            # Beyond the capabilities, this is what leaves a pod in the node's cgroup namespace.
            privileged: true
            readOnlyRootFilesystem: true
          ports:
            - name: metrics
              containerPort: 9460
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
          resources:
            requests:
              cpu: 20m
              memory: 96Mi
            # A second line behind the daemon's own limit, which grows with the node's CPUs.
            limits:
              memory: 512Mi
          volumeMounts:
            - name: config
              mountPath: /etc/smolder
              readOnly: true
            - name: state
              mountPath: /var/lib/smolder
            - name: socket
              mountPath: /run/smolder
            - name: host
              mountPath: /host
              readOnly: true
              # Without this, the pod would keep the node's unmounted volumes alive.
              mountPropagation: HostToContainer
      volumes:
        - name: config
          configMap:
            name: smolder
        # On the node, so that the history and what waits for delivery outlive the pod.
        - name: state
          hostPath:
            path: /var/lib/smolder
            type: DirectoryOrCreate
        - name: socket
          emptyDir: {}
        - name: host
          hostPath:
            path: /
