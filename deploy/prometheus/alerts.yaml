# Alerts on smolder's /metrics. SmolderDown expects the scrape job to be named "smolder".
groups:
  - name: smolder
    rules:
      - alert: SmolderDown
        expr: up{job="smolder"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The daemon does not answer. See "journalctl -u smolder".

      - alert: SmolderStalled
        expr: increase(smolder_drains_total[15m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The daemon answers, but has stopped reading samples. Restart it.

      - alert: SmolderPushFailing
        expr: >
          smolder_push_pending_profiles > 0
          and ignoring (result) increase(smolder_push_profiles_total{result="sent"}[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Profiles wait, and none reaches the server. "smolder status" has the last error.

      - alert: SmolderProfilesUndelivered
        expr: increase(smolder_push_profiles_total{result=~"rejected|expired"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Profiles were {{ $labels.result }}. They are still in the host's history.

      - alert: SmolderPodWatchFailing
        expr: increase(smolder_kubernetes_failures_total[5m]) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: New pods have no labels, and cannot opt out. "smolder status" has the cause.

      - alert: SmolderHistoryUnwritable
        expr: smolder_history_unwritten_windows > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The state folder is full or read-only, so new windows are only in memory.

      # A nearly idle host has too few samples for a share to mean anything.
      - alert: SmolderStacksBroken
        expr: >
          rate(smolder_samples_total{stack=~"incomplete|overflow"}[15m])
          / ignoring (stack) group_left () (rate(smolder_samples_taken_total[15m]) > 1) > 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Over 10% of samples are under [{{ $labels.stack }}]. See "smolder status".

      - alert: SmolderSymbolizerRestarting
        expr: increase(smolder_symbolizer_restarts_total[1h]) > 5
        labels: {severity: info}
        annotations:
          summary: The symbolizer keeps crashing or hanging. "smolder status" names the files.

      - alert: SmolderCPUHigh
        expr: rate(smolder_cpu_seconds_total[15m]) > 0.2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The daemon uses over a fifth of a core. Lower its frequency, or exclude targets.

      - alert: SmolderOverMemoryLimit
        expr: >
          smolder_memory_anonymous_bytes + smolder_memory_bpf_map_bytes
          + smolder_memory_symbolizer_bytes > smolder_memory_limit_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The daemon is past its memory limit. See "smolder dump --type self-memory".
