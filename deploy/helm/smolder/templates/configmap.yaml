apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "smolder.metadata" . | nindent 2 }}
data:
  smolder.conf: |
    {{- include "smolder.conf" . | trim | nindent 4 | replace "\n    \n" "\n\n" }}
  settings.conf: {{ .Values.settings | default "" | quote }}
