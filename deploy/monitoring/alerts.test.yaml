# For `promtool test rules`.
rule_files: [alerts.yaml]
tests:
  - name: no alert fires on a healthy hour, however many carts are refused
    interval: 1m
    input_series:
      - {series: 'stockhold_ready', values: 1x60}
      - {series: 'stockhold_rpc_duration_seconds_count{status="FAILED_PRECONDITION"}', values: 0+600x60}
      - {series: 'stockhold_rpc_duration_seconds_count{status="UNAVAILABLE"}', values: 0+1x60}
      - {series: 'stockhold_audit_discrepancies', values: 0x60}
      - {series: 'stockhold_rpc_refusals_total{reason="OVERLOADED"}', values: 5x60}
      - {series: 'stockhold_rpc_duration_seconds_bucket{method="Claim", le="0.1"}', values: 0+600x60}
      - {series: 'stockhold_rpc_duration_seconds_bucket{method="Claim", le="+Inf"}', values: 0+600x60}
      - {series: 'stockhold_connection_hold_seconds_total{instance="a"}', values: 0+120x60}
      - {series: 'stockhold_connection_limit{instance="a"}', values: 8x60}
      - {series: 'stockhold_db_errors_total{kind="lock_timeout"}', values: 0+1x60}
      - {series: 'stockhold_replenisher_lag_seconds_bucket{le="0.1"}', values: 0+600x60}
      - {series: 'stockhold_replenisher_lag_seconds_bucket{le="+Inf"}', values: 0+600x60}
      - {series: 'stockhold_task_lag_seconds{task="sweep"}', values: 1x60}
      - {series: 'stockhold_task_lag_seconds{task="purge"}', values: 120x60}
      - {series: 'stockhold_db_history_length', values: 500x60}
      - {series: 'stockhold_audit_rounds_total', values: 0+1x60}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 1h
        exp_samples: [{labels: '{}', value: 0}]
  - name: every alert fires on its trouble
    interval: 1m
    input_series:
      - {series: 'stockhold_ready', values: 0x60}
      - {series: 'stockhold_rpc_duration_seconds_count{status="FAILED_PRECONDITION"}', values: 0+600x60}
      - {series: 'stockhold_rpc_duration_seconds_count{status="UNAVAILABLE"}', values: 0+60x60}
      - {series: 'stockhold_audit_discrepancies', values: 1x60}
      - {series: 'stockhold_rpc_refusals_total{reason="OVERLOADED"}', values: 0+1x60}
      - {series: 'stockhold_rpc_duration_seconds_bucket{method="Claim", le="1"}', values: 0x60}
      - {series: 'stockhold_rpc_duration_seconds_bucket{method="Claim", le="+Inf"}', values: 0+600x60}
      - {series: 'stockhold_connection_hold_seconds_total{instance="a"}', values: 0+420x60}
      - {series: 'stockhold_connection_limit{instance="a"}', values: 8x60}
      - {series: 'stockhold_db_errors_total{kind="lock_timeout"}', values: 0+120x60}
      - {series: 'stockhold_replenisher_lag_seconds_bucket{le="5"}', values: 0x60}
      - {series: 'stockhold_replenisher_lag_seconds_bucket{le="+Inf"}', values: 0+600x60}
      - {series: 'stockhold_task_lag_seconds{task="sweep"}', values: 120x60}
      - {series: 'stockhold_task_lag_seconds{task="purge"}', values: 90000x60}
      - {series: 'stockhold_db_history_length', values: 200000x60}
      - {series: 'stockhold_audit_rounds_total', values: 3x60}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 1h
        exp_samples: [{labels: '{}', value: 12}]
