# docs/operations.md says what to do for each. Every expression ends in its threshold.
groups:
  - name: stockhold
    rules:
      - alert: StockholdNoServerReady
        expr: (sum(stockhold_ready) or vector(0)) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No server can use its database, or none is being scraped."
      - alert: StockholdCallsFailing
        expr: >-
          (sum(rate(stockhold_rpc_duration_seconds_count{status=~"UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED"}[5m])) or vector(0))
          / sum(rate(stockhold_rpc_duration_seconds_count[5m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail."
      - alert: StockholdAuditDiscrepancy
        expr: max(stockhold_audit_discrepancies) > 0
        labels: {severity: critical}
        annotations:
          summary: "The books of {{ $value }} levels do not add up."
      - alert: StockholdSheddingLoad
        expr: sum(rate(stockhold_rpc_refusals_total{reason="OVERLOADED"}[5m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} calls a second are refused as OVERLOADED."
      - alert: StockholdCheckoutSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(stockhold_rpc_duration_seconds_bucket{method=~"Reserve|Claim"}[5m]))) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The slowest 1% of reserves and claims take over {{ $value | humanizeDuration }}."
      - alert: StockholdConnectionsBusy
        expr: >-
          sum by (instance) (rate(stockhold_connection_hold_seconds_total[5m]))
          / max by (instance) (stockhold_connection_limit) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of its connections."
      - alert: StockholdLockTrouble
        expr: sum(rate(stockhold_db_errors_total{kind=~"deadlock|lock_timeout"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} statements a second meet a deadlock or a stuck lock."
      - alert: StockholdReplenisherBehind
        expr: histogram_quantile(0.9, sum by (le) (rate(stockhold_replenisher_lag_seconds_bucket[5m]))) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Low pools wait {{ $value | humanizeDuration }} for a refill."
      - alert: StockholdTaskBehind
        expr: max by (task) (stockhold_task_lag_seconds{task=~"sweep|sequence"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.task }} task is {{ $value | humanizeDuration }} behind."
      - alert: StockholdRetentionBehind
        expr: max(stockhold_task_lag_seconds{task="purge"}) > 86400
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Ended reservations are kept {{ $value | humanizeDuration }} past their retention."
      - alert: StockholdInnodbPurgeBehind
        expr: max(stockhold_db_history_length) > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "InnoDB has the old rows of {{ $value | humanize }} transactions to purge."
      - alert: StockholdAuditStalled
        expr: sum(increase(stockhold_audit_rounds_total[2h])) < 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "No audit has finished for two hours."
