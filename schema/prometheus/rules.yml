# Recording and alerting rules for cachemond's metrics. See metrics.md in the documentation.
groups:
  # One group, so that the alerts see what was recorded in the same round.
  - name: cachemon-services
    rules:
      # By service. Where the target has a `service` label of its own and honor_labels is off,
      # Prometheus renames the daemon's to `exported_service`; label_replace() puts it back.

      # Unlike native events are never added up.
      - record: service:cachemon_hardware_events:rate5m
        expr: |
          sum by (service, event, native) (label_replace(
            rate(cachemon_service_hardware_events_total[5m]),
            "service", "$1", "exported_service", "(.+)"
          ))

      # Only hosts that count both go into a ratio.
      - record: service:cachemon_misses_per_thousand_instructions:ratio_rate30m
        expr: |
          1000 * sum by (service, event, native) (label_replace(
            rate(cachemon_service_hardware_events_total{event=~".*-miss"}[30m])
            and ignoring (event, native) rate(cachemon_service_instructions_total[30m]) > 0,
            "service", "$1", "exported_service", "(.+)"
          )) / sum by (service, event, native) (label_replace(
            0 * rate(cachemon_service_hardware_events_total{event=~".*-miss"}[30m])
            + ignoring (event, native) group_left rate(cachemon_service_instructions_total[30m]),
            "service", "$1", "exported_service", "(.+)"
          ))

      - record: service:cachemon_cpu_seconds:rate30m
        expr: |
          sum by (service) (label_replace(
            rate(cachemon_service_cpu_seconds_total{event="cpu-clock"}[30m]),
            "service", "$1", "exported_service", "(.+)"
          ))

      # A service with no estimated wait has no such series, so it counts as zero here.
      - record: service:cachemon_estimated_wait_share:ratio_rate30m
        expr: |
          (
            sum by (service) (label_replace(
              rate(cachemon_service_estimated_wait_seconds_total[30m]),
              "service", "$1", "exported_service", "(.+)"
            ))
            or 0 * service:cachemon_cpu_seconds:rate30m
          ) / sum by (service) (label_replace(
            rate(cachemon_service_cpu_seconds_total{event="cpu-clock"}[30m])
            and ignoring (event, service, exported_service)
              cachemon_host_estimated_wait_seconds_total,
            "service", "$1", "exported_service", "(.+)"
          ))

      # The same by workload, which outlasts a container.

      - record: workload:cachemon_hardware_events:rate5m
        expr: sum by (workload, event, native) (rate(cachemon_workload_hardware_events_total[5m]))

      - record: workload:cachemon_misses_per_thousand_instructions:ratio_rate30m
        expr: |
          1000 * sum by (workload, event, native) (
            rate(cachemon_workload_hardware_events_total{event=~".*-miss"}[30m])
            and ignoring (event, native) rate(cachemon_workload_instructions_total[30m]) > 0
          ) / sum by (workload, event, native) (
            0 * rate(cachemon_workload_hardware_events_total{event=~".*-miss"}[30m])
            + ignoring (event, native) group_left rate(cachemon_workload_instructions_total[30m])
          )

      - record: workload:cachemon_cpu_seconds:rate30m
        expr: sum by (workload) (rate(cachemon_workload_cpu_seconds_total{event="cpu-clock"}[30m]))

      - record: workload:cachemon_estimated_wait_share:ratio_rate30m
        expr: |
          (
            sum by (workload) (rate(cachemon_workload_estimated_wait_seconds_total[30m]))
            or 0 * workload:cachemon_cpu_seconds:rate30m
          ) / sum by (workload) (
            rate(cachemon_workload_cpu_seconds_total{event="cpu-clock"}[30m])
            and ignoring (event, workload) cachemon_host_estimated_wait_seconds_total
          )

      - record: workload_cause:cachemon_estimated_wait_share:ratio_rate30m
        expr: |
          sum by (workload, cause) (rate(cachemon_workload_cause_estimated_wait_seconds_total[30m]))
          / on (workload) group_left sum by (workload) (
            rate(cachemon_workload_cpu_seconds_total{event="cpu-clock"}[30m])
            and ignoring (event, workload) cachemon_host_estimated_wait_seconds_total
          )

      # The next two fire for a workload, whose name is then in `service` too, or else for one
      # service. A name in brackets is no one workload.
      - alert: CachemonServiceMissesRegressed
        expr: |
          label_replace(
            workload:cachemon_misses_per_thousand_instructions:ratio_rate30m{workload!~"\\[.*"}
              > 1.5 * workload:cachemon_misses_per_thousand_instructions:ratio_rate30m offset 1d
            and workload:cachemon_hardware_events:rate5m > 100000,
            "service", "$1", "workload", "(.+)"
          ) or ignoring (workload) (
            service:cachemon_misses_per_thousand_instructions:ratio_rate30m
              > 1.5 * service:cachemon_misses_per_thousand_instructions:ratio_rate30m offset 1d
            and service:cachemon_hardware_events:rate5m > 100000
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} has {{ $value | printf "%.1f" }} {{ $labels.event }} per thousand
            instructions, over 1.5 times as many as a day ago.

      - alert: CachemonServiceEstimatedWaitRegressed
        expr: |
          label_replace(
            workload:cachemon_estimated_wait_share:ratio_rate30m{workload!~"\\[.*"}
              > 0.05 + 1.5 * workload:cachemon_estimated_wait_share:ratio_rate30m offset 1d
            and workload:cachemon_cpu_seconds:rate30m > 0.1,
            "service", "$1", "workload", "(.+)"
          ) or ignoring (workload) (
            service:cachemon_estimated_wait_share:ratio_rate30m
              > 0.05 + 1.5 * service:cachemon_estimated_wait_share:ratio_rate30m offset 1d
            and service:cachemon_cpu_seconds:rate30m > 0.1
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} waits for memory in an estimated
            {{ $value | humanizePercentage }} of its CPU time, far more than a day ago.

      # A cause that had no series a day ago was zero, if the workload's waits were measured then.
      # Waits that were unsure then may have had this cause, so they count as its own.
      - alert: CachemonWorkloadWaitCauseRegressed
        expr: |
          workload_cause:cachemon_estimated_wait_share:ratio_rate30m{workload!~"\\[.*", cause!="unsure"}
            > 0.05 + 1.5 * (
              workload_cause:cachemon_estimated_wait_share:ratio_rate30m offset 1d
              or 0 * workload_cause:cachemon_estimated_wait_share:ratio_rate30m
            ) + on (workload) group_left () (
              workload_cause:cachemon_estimated_wait_share:ratio_rate30m{cause="unsure"} offset 1d
              or on (workload) 0 * workload:cachemon_estimated_wait_share:ratio_rate30m offset 1d
            )
          and on (workload) workload:cachemon_cpu_seconds:rate30m > 0.1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.workload }} spends an estimated {{ $value | humanizePercentage }} of its CPU
            time in {{ $labels.cause }} waits, far more than a day ago; `cachectl why` on its hosts
            says where.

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
