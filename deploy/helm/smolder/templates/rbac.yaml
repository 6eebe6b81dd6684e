{{- if .Values.watchPods -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "smolder.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "smolder.clusterRole" . }}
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
  name: {{ include "smolder.clusterRole" . }}
  labels:
    app.kubernetes.io/name: smolder
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "smolder.clusterRole" . }}
subjects:
  - kind: ServiceAccount
    name: smolder
    namespace: {{ quote .Release.Namespace }}
{{- end }}
