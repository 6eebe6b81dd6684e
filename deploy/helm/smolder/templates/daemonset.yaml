{{- $hasAppArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version -}}
{{- $secretFiles := include "smolder.secretFiles" . | fromYaml -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "smolder.metadata" . | nindent 2 }}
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
        checksum/config: {{ print (include "smolder.conf" .) .Values.settings | sha256sum | quote }}
        {{- if not .Values.podMonitor.enabled }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9460"
        {{- end }}
        {{- if not $hasAppArmorField }}
        container.apparmor.security.beta.kubernetes.io/smolder: unconfined
        {{- end }}
    spec:
      # A sample names a process by the node's PID, and its files are opened through /proc.
      hostPID: true
      {{- if .Values.watchPods }}
      serviceAccountName: smolder
      {{- end }}
      automountServiceAccountToken: {{ .Values.watchPods | default false }}
      enableServiceLinks: false
      # Time to name and store the last window.
      terminationGracePeriodSeconds: 60
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: smolder
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | include "smolder.text") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - daemon
            - --label
            - hostname=$(NODE_NAME)
            {{- if .Values.watchPods }}
            - --node-name
            - $(NODE_NAME)
            {{- end }}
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
                {{- if .Values.sysAdmin }}
                - SYS_ADMIN
                {{- end }}
            seccompProfile:
              type: RuntimeDefault
            # The default AppArmor profile and SELinux type keep a container from the node's processes.
            {{- if $hasAppArmorField }}
            appArmorProfile:
              type: Unconfined
            {{- end }}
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
            {{- .Values.resources | default dict | toYaml | nindent 12 }}
          volumeMounts:
            - name: config
              mountPath: /etc/smolder
              readOnly: true
            {{- if $secretFiles }}
            - name: credentials
              mountPath: /etc/credstore
              readOnly: true
            {{- end }}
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
        {{- if $secretFiles }}
        - name: credentials
          secret:
            secretName: {{ quote .Values.credentials.secret }}
            defaultMode: 256 # 0400
            items:
              {{- range $file, $key := $secretFiles }}
              - key: {{ quote $key }}
                path: {{ $file }}
              {{- end }}
        {{- end }}
        # On the node, so that the history and what waits for delivery outlive the pod.
        - name: state
          hostPath:
            path: /var/lib/smolder
            type: DirectoryOrCreate
        - name: socket
          emptyDir: {}
