# Prometheus's rules for kiln. They expect workers in a job named kiln-worker. Daemons exit when idle, so
# their absence is no fault.
groups:
  - name: kiln
    rules:
      - alert: KilnWrongHit
        expr: increase(kiln_checked_hits_total{verdict="different"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: A hit on {{ $labels.instance }} differed from the bare compiler's result.
      - alert: KilnLowHitRate
        expr: >
          sum(increase(kiln_compiles_total{outcome="hit"}[1h]))
            / (sum(increase(kiln_compiles_total{outcome=~"hit|miss"}[1h])) > 500) < 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Under a fifth of the compiles hit. `kiln explain` names the causes.
      - alert: KilnFarmFaults
        expr: increase(kiln_farm_faults_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: The farm keeps failing for {{ $labels.instance }}. Run `kiln doctor` there.
      - alert: KilnWorkerDown
        expr: up{job="kiln-worker"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The worker {{ $labels.instance }} does not answer.
      - alert: KilnWorkerBacklog
        expr: kiln_worker_actions_queued > 2 * kiln_worker_slots
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Actions queue up on {{ $labels.instance }}. It needs more slots or memory.
      - alert: KilnWorkerErrors
        expr: >
          sum by (instance) (increase(kiln_worker_actions_total{outcome="error"}[15m]))
            / (sum by (instance) (increase(kiln_worker_actions_total[15m])) > 20) > 0.05
        labels: {severity: warning}
        annotations:
          summary: Actions on {{ $labels.instance }} time out, run out of memory or cannot start.
