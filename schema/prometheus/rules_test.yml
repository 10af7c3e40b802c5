# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 5m

tests:
  # After a day, db misses three times as often for the same work; web only does more work.
  - interval: 1m
    input_series:
      - series: cachemon_service_hardware_events_total{instance="a", service="db", event="llc-miss", native="L3"}
        values: 0+60000000x1500 90180000000+180000000x120
      - series: cachemon_service_instructions_total{instance="a", service="db"}
        values: 0+30000000000x1621
      - series: cachemon_service_hardware_events_total{instance="a", service="web", event="llc-miss", native="L3"}
        values: 0+60000000x1500 90180000000+180000000x120
      - series: cachemon_service_instructions_total{instance="a", service="web"}
        values: 0+30000000000x1500 45090000000000+90000000000x120
      # This host counts another native event, so its instructions must not dilute the ratio.
      - series: cachemon_service_hardware_events_total{instance="b", service="db", event="llc-miss", native="L2"}
        values: 0+30000000x1621
      - series: cachemon_service_instructions_total{instance="b", service="db"}
        values: 0+30000000000x1621
    alert_rule_test:
      - eval_time: 1500m
        alertname: CachemonServiceMissesRegressed
      - eval_time: 1600m
        alertname: CachemonServiceMissesRegressed
        exp_alerts:
          - exp_labels: {severity: warning, service: db, event: llc-miss, native: L3}
            exp_annotations:
              summary: db has 6.0 llc-miss per thousand instructions, over 1.5 times as many as a day ago.

  # With no counters: db never waited until its new build; web always did.
  - interval: 1m
    input_series:
      - series: cachemon_host_estimated_wait_seconds_total{instance="a", event="mem-wait"}
        values: 0+30x1621
      - series: cachemon_service_cpu_seconds_total{instance="a", service="db", event="cpu-clock"}
        values: 0+60x1621
      - series: cachemon_service_estimated_wait_seconds_total{instance="a", service="db", event="mem-wait"}
        values: _x1500 0+15x120
      - series: cachemon_service_cpu_seconds_total{instance="a", service="web", event="cpu-clock"}
        values: 0+60x1621
      - series: cachemon_service_estimated_wait_seconds_total{instance="a", service="web", event="mem-wait"}
        values: 0+30x1621
    alert_rule_test:
      - eval_time: 1500m
        alertname: CachemonServiceEstimatedWaitRegressed
      - eval_time: 1600m
        alertname: CachemonServiceEstimatedWaitRegressed
        exp_alerts:
          - exp_labels: {severity: warning, service: db}
            exp_annotations:
              summary: db waits for memory in an estimated 25% of its CPU time, far more than a day ago.

  - interval: 1m
    input_series:
      - series: cachemon_samples_total{instance="a", event="cpu-clock"}
        values: 0+900x60
      - series: cachemon_losses_total{instance="a", cause="map_full"}
        values: 0+100x60
      - series: cachemon_samples_total{instance="b", event="cpu-clock"}
        values: 0+10000x60
      - series: cachemon_losses_total{instance="b", cause="map_full"}
        values: 0+1x60
      - series: cachemon_event_up{instance="a", event="llc-miss"}
        values: 0x60
      - series: cachemon_event_up{instance="b", event="llc-miss"}
        values: 1x60
      - series: cachemon_store_up{instance="a"}
        values: 1x60
      - series: cachemon_store_up{instance="b"}
        values: 1x20 0x40
      - series: cachemon_problems{instance="a", kind="stalled"}
        values: 0x60
      - series: cachemon_problems{instance="b", kind="host_hidden"}
        values: 1x60
    alert_rule_test:
      - eval_time: 45m
        alertname: CachemonLosingSamples
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a loses 10% of its samples; `cachectl status` there says why.
      - eval_time: 45m
        alertname: CachemonEventDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, event: llc-miss}
            exp_annotations:
              summary: llc-miss counts nothing on a.
      - eval_time: 20m
        alertname: CachemonNotStoring
      - eval_time: 45m
        alertname: CachemonNotStoring
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b cannot write its history.
      - eval_time: 45m
        alertname: CachemonHasAProblem
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, kind: host_hidden}
            exp_annotations:
              summary: b has a problem of the kind host_hidden; `cachectl status` there gives the remedy.
