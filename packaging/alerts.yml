# Prometheus rules for a job named trapline.
groups:
  - name: trapline
    rules:
      - alert: TraplineDown
        expr: up{job="trapline"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the token"

      - alert: TraplineLosingData
        # Datagrams that were refused, as for a wrong community, are not the host's loss.
        # A series begins with its first drop, which increase() alone would miss.
        expr: |
          trapline_dropped_total{reason=~".*-full|sender-flood|spool-damaged|filter-failed|transform-failed|rejected|unformattable"} > 0
          and (increase(trapline_dropped_total[10m]) > 0 or (trapline_dropped_total unless trapline_dropped_total offset 10m))
        annotations:
          summary: "{{ $labels.instance }} drops at {{ $labels.stage }} {{ $labels.name }}: {{ $labels.reason }}"

      - alert: TraplineOutputFailing
        expr: trapline_output_failing == 1
        for: 5m
        annotations:
          summary: "The output {{ $labels.output }} of {{ $labels.instance }} cannot deliver"

      - alert: TraplineSourceStale
        expr: trapline_source_failing == 1 or trapline_source_held_agents > 0
        for: 15m
        annotations:
          summary: "The source {{ $labels.source }} of {{ $labels.instance }} fails, or waits for approval"

      - alert: TraplineSpoolFilling
        expr: trapline_output_spool_bytes / trapline_output_limit_bytes > 0.5
        for: 5m
        annotations:
          summary: "The output {{ $labels.output }} of {{ $labels.instance }} has used half of its spool"

      - alert: TraplineBacklogOrphaned
        expr: trapline_orphaned_records > 0
        for: 1h
        annotations:
          summary: "The output {{ $labels.output }} of {{ $labels.instance }} is gone, and its records wait"

      - alert: TraplinePollsLate
        expr: rate(trapline_schedule_lag_seconds_bucket{le="0.1"}[5m]) / ignoring (le) rate(trapline_schedule_lag_seconds_count[5m]) < 0.95
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} starts its polls late"

      - alert: TraplineManyAgentsDown
        expr: sum without (state) (trapline_agents{state="down"}) / sum without (state) (trapline_agents{state=~"up|down"}) > 0.2
        for: 10m
        annotations:
          summary: "Over a fifth of the agents of {{ $labels.instance }} do not answer"

      - alert: TraplineModuleQuarantined
        expr: trapline_module_quarantined == 1
        annotations:
          summary: "The module {{ $labels.module }} keeps failing on {{ $labels.instance }}"
