{{/* A values file gives numbers as floats, and 1234567 would print as 1.234567e+06. */}}
{{- define "smolder.text" -}}
{{ kindIs "float64" . | ternary (int64 .) . }}
{{- end }}

{{/* The metadata of an object in the namespace. The names are fixed, because a node has one state
folder and so one daemon. */}}
{{- define "smolder.metadata" -}}
name: smolder
namespace: {{ quote .Release.Namespace }}
labels:
  app.kubernetes.io/name: smolder
{{- end }}

{{/* Releases for different nodes can stand side by side, each in its own namespace. */}}
{{- define "smolder.clusterRole" -}}
smolder{{ if ne .Release.Namespace "smolder" }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{/* The Secret's key for each file in /etc/credstore, as YAML. File NAME is the setting NAME-file. */}}
{{- define "smolder.secretFiles" -}}
{{- $c := .Values.credentials }}
{{- $files := dict }}
{{- range $file, $key := dict "password" $c.passwordKey "token" $c.tokenKey "ca" $c.caKey "cert" $c.certKey "key" $c.privateKeyKey }}
  {{- if $key }}{{ $_ := set $files $file $key }}{{ end }}
{{- end }}
{{- if and $files (not $c.secret) }}
  {{- fail "credentials names a key but no Secret. Set credentials.secret." }}
{{- else if and $c.secret (not $files) }}
  {{- fail "credentials.secret needs the keys to use. Set credentials.passwordKey, tokenKey, caKey or certKey." }}
{{- end }}
{{- toYaml $files }}
{{- end }}

{{- define "smolder.conf" -}}
[push]
{{- with .Values.credentials }}
{{- range $key, $value := dict "url" $.Values.url "username" .username "tenant" .tenant }}
{{- if $value }}
{{ $key }} = "{{ include "smolder.text" $value }}"
{{- end }}
{{- end }}
{{- end }}
{{- range $file, $_ := include "smolder.secretFiles" . | fromYaml }}
{{ $file }}-file = {{ $file }}
{{- end }}

[targets]
host-root = /proc/1/root

[control]
listen = [::]:9460
# The pod may not give a file to another group.
socket-group = root
{{ end }}
