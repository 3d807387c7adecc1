# Prometheus alerts over the output of condor_lowcpu status --prometheus. Adjust them to your pool.
groups:
  - name: htcondor-lowcpu
    rules:
      - alert: LowCPUNodeOutage
        expr: lowcpu_node_outage == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Most jobs on {{ $labels.machine }} went quiet together. Look at its mounts."

      - alert: LowCPUMonitorSilent
        expr: lowcpu_node_silent == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The monitor on {{ $labels.machine }} is silent. Run condor_lowcpu check there."

      - alert: LowCPUPoolIdle
        expr: lowcpu_idle_cores / sum without (state, cause, owner) (lowcpu_cores) > 0.2
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cores of running jobs are taken by quiet ones."

      - alert: LowCPUOwnerWastesCores
        expr: sum without (state, cause) (lowcpu_unused_cores) > 500
        for: 6h
        labels:
          severity: info
        annotations:
          summary: "The jobs of {{ $labels.owner }} leave {{ $value | humanize }} cores unused."

      - alert: LowCPUMetricsStale
        expr: time() - lowcpu_query_timestamp_seconds > 900 or absent(lowcpu_query_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "condor_lowcpu status --prometheus has stopped, so the other alerts are blind."
