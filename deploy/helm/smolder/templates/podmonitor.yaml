{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: smolder
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- merge (dict) (.Values.podMonitor.labels | default dict) (dict "app.kubernetes.io/name" "smolder") | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: smolder
  # The alerts expect job="smolder".
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      relabelings:
        # The pod's address changes at each restart, and would not tell which node an alert is about.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
{{- end }}
