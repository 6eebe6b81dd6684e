# For `promtool test rules`: every alert fires on a host where everything is wrong, and none on one
# where all is well.
rule_files:
  - ../../deploy/prometheus/alerts.yaml

tests:
  - name: well
    interval: 1m
    input_series:
      - {series: 'up{job="smolder"}', values: 1x90}
      - {series: 'smolder_drains_total', values: 0+4x90}
      - {series: 'smolder_push_pending_profiles', values: 3x90}
      - {series: 'smolder_push_profiles_total{result="sent"}', values: 0+4x90}
      - {series: 'smolder_push_profiles_total{result="expired"}', values: 2x90}
      - {series: 'smolder_kubernetes_failures_total', values: 3x90}
      - {series: 'smolder_history_unwritten_windows', values: 0x90}
      - {series: 'smolder_samples_taken_total', values: 0+3000x90}
      - {series: 'smolder_samples_total{stack="incomplete"}', values: 0+30x90}
      - {series: 'smolder_symbolizer_restarts_total', values: 1x90}
      - {series: 'smolder_cpu_seconds_total', values: 0+1x90}
      - {series: 'smolder_memory_anonymous_bytes', values: 20x90}
      - {series: 'smolder_memory_bpf_map_bytes', values: 16x90}
      - {series: 'smolder_memory_symbolizer_bytes', values: 4x90}
      - {series: 'smolder_memory_limit_bytes', values: 64x90}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 1h
        exp_samples: []
  - name: wrong
    interval: 1m
    input_series:
      - {series: 'up{job="smolder"}', values: 0x90}
      - {series: 'smolder_drains_total', values: 7x90}
      - {series: 'smolder_push_pending_profiles', values: 0+4x90}
      - {series: 'smolder_push_profiles_total{result="sent"}', values: 9x90}
      - {series: 'smolder_push_profiles_total{result="expired"}', values: 0+1x90}
      - {series: 'smolder_kubernetes_failures_total', values: 0+3x90}
      - {series: 'smolder_history_unwritten_windows', values: 2x90}
      - {series: 'smolder_samples_taken_total', values: 0+3000x90}
      - {series: 'smolder_samples_total{stack="incomplete"}', values: 0+600x90}
      - {series: 'smolder_symbolizer_restarts_total', values: 0+1x90}
      - {series: 'smolder_cpu_seconds_total', values: 0+30x90}
      - {series: 'smolder_memory_anonymous_bytes', values: 50x90}
      - {series: 'smolder_memory_bpf_map_bytes', values: 16x90}
      - {series: 'smolder_memory_symbolizer_bytes', values: 4x90}
      - {series: 'smolder_memory_limit_bytes', values: 64x90}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 1h
        exp_samples: [{value: 10}]
