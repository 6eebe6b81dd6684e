# smolder on every node, for Kubernetes 1.30 or later. Set `image` to one built from
# deploy/Dockerfile, and `url` to your server.
# `make manifest` writes this file from deploy/helm/smolder.
apiVersion: v1
kind: Namespace
metadata:
  name: smolder
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: smolder
  namespace: "smolder"
  labels:
    app.kubernetes.io/name: smolder
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: smolder
  namespace: "smolder"
  labels:
    app.kubernetes.io/name: smolder
data:
  smolder.conf: |
    [push]
    url = "http://pyroscope.pyroscope.svc:4040"

    [targets]
    host-root = /proc/1/root

    [control]
    listen = [::]:9460
    # The pod may not give a file to another group.
    socket-group = root
  settings.conf: ""

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: smolder
  labels:
    app.kubernetes.io/name: smolder
rules:
  # A daemon asks only for its own node's pods, but RBAC has no way to say so.
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: smolder
  labels:
    app.kubernetes.io/name: smolder
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: smolder
subjects:
  - kind: ServiceAccount
    name: smolder
    namespace: "smolder"

---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: smolder
  namespace: "smolder"
  labels:
    app.kubernetes.io/name: smolder
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: smolder
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # A node's state folder takes one daemon at a time.
      maxSurge: 0
      maxUnavailable: 10%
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
      serviceAccountName: smolder
      automountServiceAccountToken: true
      enableServiceLinks: false
      # Time to name and store the last window.
      terminationGracePeriodSeconds: 60
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: smolder
          image: "smolder:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - daemon
            - --label
            - hostname=$(NODE_NAME)
            - --node-name
            - $(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            # Kubernetes gives added capabilities to root alone.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - CHECKPOINT_RESTORE
                - DAC_READ_SEARCH
                - SYSLOG
                # In place of the unit's LimitMEMLOCK, which a pod cannot set.
                - SYS_RESOURCE
                - SYS_ADMIN
            seccompProfile:
              type: RuntimeDefault
            # The default AppArmor profile and SELinux type keep a container from the node's processes.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          ports:
            - name: metrics
              containerPort: 9460
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 96Mi
          volumeMounts:
            - name: config
              mountPath: /etc/smolder
              readOnly: true
            - name: state
              mountPath: /var/lib/smolder
            - name: socket
              mountPath: /run/smolder
      volumes:
        - name: config
          configMap:
            name: smolder
            items:
              - key: smolder.conf
                path: smolder.conf
              - key: settings.conf
                path: conf.d/settings.conf
        # On the node, so that the history and what waits for delivery outlive the pod.
        - name: state
          hostPath:
            path: /var/lib/smolder
            type: DirectoryOrCreate
        - name: socket
          emptyDir: {}
