# For `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kiln_worker_slots{instance="full"}', values: 4x30}
      - {series: 'kiln_worker_actions_queued{instance="full"}', values: 9x30}
      - {series: 'kiln_worker_slots{instance="busy"}', values: 4x30}
      - {series: 'kiln_worker_actions_queued{instance="busy"}', values: 8x30}
      - {series: 'kiln_checked_hits_total{instance="ci", verdict="different"}', values: 0x9 1x20}
      - {series: 'kiln_checked_hits_total{instance="ci", verdict="equal"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: KilnWorkerBacklog, eval_time: 10m}
      - alertname: KilnWorkerBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: full, severity: warning}
            exp_annotations:
              summary: Actions queue up on full. It needs more slots or memory.
      - {alertname: KilnWrongHit, eval_time: 5m}
      - alertname: KilnWrongHit
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: ci, severity: critical, verdict: different}
            exp_annotations:
              summary: A hit on ci differed from the bare compiler's result.
