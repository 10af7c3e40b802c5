# Recording and alerting rules for cachemond's metrics. See metrics.md in the documentation.
groups:
  - name: cachemon-services
    rules:
      # Unlike native events are never added up.
      - record: service:cachemon_hardware_events:rate5m
        expr: sum by (service, event, native) (rate(cachemon_service_hardware_events_total[5m]))

      # Only hosts that count both go into a ratio.
      - record: service:cachemon_misses_per_thousand_instructions:ratio_rate30m
        expr: |
          1000 * sum by (service, event, native) (
            rate(cachemon_service_hardware_events_total{event=~".*-miss"}[30m])
            and ignoring (event, native) rate(cachemon_service_instructions_total[30m]) > 0
          ) / sum by (service, event, native) (
            0 * rate(cachemon_service_hardware_events_total{event=~".*-miss"}[30m])
            + ignoring (event, native) group_left rate(cachemon_service_instructions_total[30m])
          )

      - record: service:cachemon_cpu_seconds:rate30m
        expr: sum by (service) (rate(cachemon_service_cpu_seconds_total{event="cpu-clock"}[30m]))

      # A service with no estimated wait has no such series, so it counts as zero here.
      - record: service:cachemon_estimated_wait_share:ratio_rate30m
        expr: |
          (
            sum by (service) (rate(cachemon_service_estimated_wait_seconds_total[30m]))
            or 0 * service:cachemon_cpu_seconds:rate30m
          ) / sum by (service) (
            rate(cachemon_service_cpu_seconds_total{event="cpu-clock"}[30m])
            and ignoring (event, service) cachemon_host_estimated_wait_seconds_total
          )

      - alert: CachemonServiceMissesRegressed
        expr: |
          service:cachemon_misses_per_thousand_instructions:ratio_rate30m
            > 1.5 * service:cachemon_misses_per_thousand_instructions:ratio_rate30m offset 1d
          and service:cachemon_hardware_events:rate5m > 100000
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} has {{ $value | printf "%.1f" }} {{ $labels.event }} per thousand
            instructions, over 1.5 times as many as a day ago.

      - alert: CachemonServiceEstimatedWaitRegressed
        expr: |
          service:cachemon_estimated_wait_share:ratio_rate30m
            > 0.05 + 1.5 * service:cachemon_estimated_wait_share:ratio_rate30m offset 1d
          and service:cachemon_cpu_seconds:rate30m > 0.1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} waits for memory in an estimated
            {{ $value | humanizePercentage }} of its CPU time, far more than a day ago.

  - name: cachemon-daemons
    rules:
      - record: instance:cachemon_lost_samples:ratio_rate5m
        expr: |
          sum without (cause) (rate(cachemon_losses_total[5m])) / (
            sum without (cause) (rate(cachemon_losses_total[5m]))
            + sum without (event) (rate(cachemon_samples_total[5m]))
          )

      - alert: CachemonLosingSamples
        expr: instance:cachemon_lost_samples:ratio_rate5m > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its samples;
            `cachectl status` there says why.

      - alert: CachemonEventDown
        expr: cachemon_event_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.event }} counts nothing on {{ $labels.instance }}."

      - alert: CachemonNotStoring
        expr: cachemon_store_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write its history."

      - alert: CachemonHasAProblem
        expr: cachemon_problems > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} has a problem of the kind {{ $labels.kind }};
            `cachectl status` there gives the remedy.
