#!/usr/bin/env bash
# kubernetes-manifest.sh HELM
# Prints deploy/kubernetes/daemonset.yaml: the chart with its defaults, for those without Helm.
set -euo pipefail

cat <<'HEAD'
# smolder on every node, for Kubernetes 1.30 or later. Set `image` to one built from
# deploy/Dockerfile, and `url` to your server.
# `make manifest` writes this file from deploy/helm/smolder.
apiVersion: v1
kind: Namespace
metadata:
  name: smolder
  labels:
    pod-security.kubernetes.io/enforce: privileged
HEAD
"$1" template smolder "$(dirname "$0")/../deploy/helm/smolder" --namespace smolder \
    --kube-version 1.30.0 --set url=http://pyroscope.pyroscope.svc:4040 |
    sed -e '/^# Source: /d' -e '/^ *checksum\/config: /d'
