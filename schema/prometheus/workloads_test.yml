# promtool test rules workloads_test.yml
# Each deploy is at minute 1500.
rule_files: [rules.yml]
evaluation_interval: 20m

tests:
  - name: a deploy that waits more, in a new container on another node
    interval: 1m
    input_series:
      - series: cachemon_host_estimated_wait_seconds_total{instance="a", event="mem-wait"}
        values: 0+30x1625
      - series: cachemon_host_estimated_wait_seconds_total{instance="b", event="mem-wait"}
        values: 0+30x1625
      - series: cachemon_service_cpu_seconds_total{instance="a", service="crio:0123456789ab", event="cpu-clock"}
        values: 0+60x1500 stale
      - series: cachemon_service_estimated_wait_seconds_total{instance="a", service="crio:0123456789ab", event="mem-wait"}
        values: 0+6x1500 stale
      - series: cachemon_service_cpu_seconds_total{instance="b", service="crio:ba9876543210", event="cpu-clock"}
        values: _x1500 0+60x125
      - series: cachemon_service_estimated_wait_seconds_total{instance="b", service="crio:ba9876543210", event="mem-wait"}
        values: _x1500 0+36x125
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/web", event="cpu-clock"}
        values: 0+60x1500 stale
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/web", event="mem-wait"}
        values: 0+6x1500 stale
      - series: cachemon_workload_cpu_seconds_total{instance="b", workload="shop/web", event="cpu-clock"}
        values: _x1500 0+60x125
      - series: cachemon_workload_estimated_wait_seconds_total{instance="b", workload="shop/web", event="mem-wait"}
        values: _x1500 0+36x125
      # A host without mem-wait must not dilute the share.
      - series: cachemon_workload_cpu_seconds_total{instance="c", workload="shop/web", event="cpu-clock"}
        values: 0+600x1625
      # A unit is both a service and a workload, and has one alert.
      - series: cachemon_service_cpu_seconds_total{instance="a", service="db.service", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_service_estimated_wait_seconds_total{instance="a", service="db.service", event="mem-wait"}
        values: _x1500 0+15x125
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="db.service", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="db.service", event="mem-wait"}
        values: _x1500 0+15x125
      # None of these fires: more traffic, a new workload, a small one, and pods with no name.
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/busy", event="cpu-clock"}
        values: 0+60x1500 90180+180x120
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/busy", event="mem-wait"}
        values: 0+18x1500 27054+54x120
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/new", event="cpu-clock"}
        values: _x1500 0+60x125
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/new", event="mem-wait"}
        values: _x1500 0+36x125
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/small", event="cpu-clock"}
        values: 0+3x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/small", event="mem-wait"}
        values: _x1500 0+2x125
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="[unnamed pod]", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="[unnamed pod]", event="mem-wait"}
        values: _x1500 0+36x125
    alert_rule_test:
      - eval_time: 1500m
        alertname: CachemonServiceEstimatedWaitRegressed
      - eval_time: 1600m
        alertname: CachemonServiceEstimatedWaitRegressed
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop/web, service: shop/web}
            exp_annotations:
              summary: shop/web waits for memory in an estimated 60% of its CPU time, far more than a day ago.
          - exp_labels: {severity: warning, workload: db.service, service: db.service}
            exp_annotations:
              summary: db.service waits for memory in an estimated 25% of its CPU time, far more than a day ago.

  - name: a deploy that misses more
    interval: 1m
    input_series:
      - series: cachemon_workload_hardware_events_total{instance="a", workload="shop/web", event="llc-miss", native="L3"}
        values: 0+60000000x1500 stale
      - series: cachemon_workload_instructions_total{instance="a", workload="shop/web"}
        values: 0+30000000000x1500 stale
      - series: cachemon_workload_hardware_events_total{instance="b", workload="shop/web", event="llc-miss", native="L3"}
        values: _x1500 0+180000000x125
      - series: cachemon_workload_instructions_total{instance="b", workload="shop/web"}
        values: _x1500 0+30000000000x125
      # Nor must a host that has no count of misses dilute the ratio.
      - series: cachemon_workload_instructions_total{instance="c", workload="shop/web"}
        values: 0+300000000000x1625
      - series: cachemon_workload_hardware_events_total{instance="a", workload="shop/busy", event="llc-miss", native="L3"}
        values: 0+60000000x1500 90180000000+180000000x120
      - series: cachemon_workload_instructions_total{instance="a", workload="shop/busy"}
        values: 0+30000000000x1500 45090000000000+90000000000x120
      - series: cachemon_workload_hardware_events_total{instance="a", workload="shop/small", event="llc-miss", native="L3"}
        values: 0+600x1500 901800+1800x120
      - series: cachemon_workload_instructions_total{instance="a", workload="shop/small"}
        values: 0+300000x1625
    alert_rule_test:
      - eval_time: 1500m
        alertname: CachemonServiceMissesRegressed
      - eval_time: 1600m
        alertname: CachemonServiceMissesRegressed
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop/web, service: shop/web, event: llc-miss, native: L3}
            exp_annotations:
              summary: shop/web has 6.0 llc-miss per thousand instructions, over 1.5 times as many as a day ago.

  - name: waits by cause
    interval: 1m
    input_series:
      - series: cachemon_host_estimated_wait_seconds_total{instance="a", event="mem-wait"}
        values: 0+30x1625
      # A new cause, though the whole wait grows too little for its own alert.
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/web", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/web", event="mem-wait"}
        values: 0+24x1500 36030+30x120
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/web", cause="capacity", event="mem-wait"}
        values: 0+24x1625
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/web", cause="false-sharing", event="mem-wait"}
        values: _x1500 0+6x125
      # An old cause that grows.
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/cart", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/cart", event="mem-wait"}
        values: 0+15x1500 22521+21x120
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/cart", cause="capacity", event="mem-wait"}
        values: 0+12x1625
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/cart", cause="tlb", event="mem-wait"}
        values: 0+3x1500 4509+9x120
      # None of these fires: waits that only gained a cause or lost one, and a new workload.
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/probed", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/probed", event="mem-wait"}
        values: 0+18x1625
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/probed", cause="unsure", event="mem-wait"}
        values: 0+18x1500 stale
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/probed", cause="capacity", event="mem-wait"}
        values: _x1500 0+18x125
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/unprobed", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/unprobed", event="mem-wait"}
        values: 0+18x1625
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/unprobed", cause="capacity", event="mem-wait"}
        values: 0+18x1500 stale
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/unprobed", cause="unsure", event="mem-wait"}
        values: _x1500 0+18x125
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/new", event="cpu-clock"}
        values: _x1500 0+60x125
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/new", event="mem-wait"}
        values: _x1500 0+18x125
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/new", cause="capacity", event="mem-wait"}
        values: _x1500 0+18x125
    alert_rule_test:
      - eval_time: 1500m
        alertname: CachemonWorkloadWaitCauseRegressed
      - eval_time: 1600m
        alertname: CachemonWorkloadWaitCauseRegressed
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop/web, cause: false-sharing}
            exp_annotations:
              summary: shop/web spends an estimated 10% of its CPU time in false-sharing waits, far more than a day ago; `cachectl why` on its hosts says where.
          - exp_labels: {severity: warning, workload: shop/cart, cause: tlb}
            exp_annotations:
              summary: shop/cart spends an estimated 15% of its CPU time in tlb waits, far more than a day ago; `cachectl why` on its hosts says where.
      - eval_time: 1600m
        alertname: CachemonServiceEstimatedWaitRegressed

  - name: a scraper that adds its own service label
    interval: 1m
    input_series:
      # Host a is scraped without honor_labels, and b with it.
      - series: cachemon_host_estimated_wait_seconds_total{instance="a", service="cachemon", event="mem-wait"}
        values: 0+30x1625
      - series: cachemon_host_estimated_wait_seconds_total{instance="b", service="cachemon", event="mem-wait"}
        values: 0+30x1625
      - series: cachemon_service_cpu_seconds_total{instance="a", service="cachemon", exported_service="db", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_service_estimated_wait_seconds_total{instance="a", service="cachemon", exported_service="db", event="mem-wait"}
        values: _x1500 0+15x125
      - series: cachemon_service_hardware_events_total{instance="a", service="cachemon", exported_service="db", event="llc-miss", native="L3"}
        values: 0+60000000x1500 90180000000+180000000x120
      - series: cachemon_service_instructions_total{instance="a", service="cachemon", exported_service="db"}
        values: 0+30000000000x1625
      - series: cachemon_service_cpu_seconds_total{instance="b", service="mail", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_service_estimated_wait_seconds_total{instance="b", service="mail", event="mem-wait"}
        values: _x1500 0+15x125
      - series: cachemon_service_hardware_events_total{instance="b", service="mail", event="llc-miss", native="L3"}
        values: 0+60000000x1500 90180000000+180000000x120
      - series: cachemon_service_instructions_total{instance="b", service="mail"}
        values: 0+30000000000x1625
      # Added to db, this would hide its change.
      - series: cachemon_service_cpu_seconds_total{instance="a", service="cachemon", exported_service="web", event="cpu-clock"}
        values: 0+600x1625
      - series: cachemon_service_estimated_wait_seconds_total{instance="a", service="cachemon", exported_service="web", event="mem-wait"}
        values: 0+300x1625
      - series: cachemon_service_hardware_events_total{instance="a", service="cachemon", exported_service="web", event="llc-miss", native="L3"}
        values: 0+600000000x1625
      - series: cachemon_service_instructions_total{instance="a", service="cachemon", exported_service="web"}
        values: 0+300000000000x1625
      - series: cachemon_workload_cpu_seconds_total{instance="a", workload="shop/web", service="cachemon", event="cpu-clock"}
        values: 0+60x1625
      - series: cachemon_workload_estimated_wait_seconds_total{instance="a", workload="shop/web", service="cachemon", event="mem-wait"}
        values: _x1500 0+30x125
      - series: cachemon_workload_cause_estimated_wait_seconds_total{instance="a", workload="shop/web", service="cachemon", cause="conflict", event="mem-wait"}
        values: _x1500 0+30x125
      - series: cachemon_workload_hardware_events_total{instance="a", workload="shop/web", service="cachemon", event="llc-miss", native="L3"}
        values: 0+60000000x1500 90180000000+180000000x120
      - series: cachemon_workload_instructions_total{instance="a", workload="shop/web", service="cachemon"}
        values: 0+30000000000x1625
    alert_rule_test:
      - eval_time: 1600m
        alertname: CachemonServiceEstimatedWaitRegressed
        exp_alerts:
          - exp_labels: {severity: warning, service: db}
            exp_annotations:
              summary: db waits for memory in an estimated 25% of its CPU time, far more than a day ago.
          - exp_labels: {severity: warning, service: mail}
            exp_annotations:
              summary: mail waits for memory in an estimated 25% of its CPU time, far more than a day ago.
          - exp_labels: {severity: warning, workload: shop/web, service: shop/web}
            exp_annotations:
              summary: shop/web waits for memory in an estimated 50% of its CPU time, far more than a day ago.
      - eval_time: 1600m
        alertname: CachemonServiceMissesRegressed
        exp_alerts:
          - exp_labels: {severity: warning, service: db, event: llc-miss, native: L3}
            exp_annotations:
              summary: db has 6.0 llc-miss per thousand instructions, over 1.5 times as many as a day ago.
          - exp_labels: {severity: warning, service: mail, event: llc-miss, native: L3}
            exp_annotations:
              summary: mail has 6.0 llc-miss per thousand instructions, over 1.5 times as many as a day ago.
          - exp_labels: {severity: warning, workload: shop/web, service: shop/web, event: llc-miss, native: L3}
            exp_annotations:
              summary: shop/web has 6.0 llc-miss per thousand instructions, over 1.5 times as many as a day ago.
      - eval_time: 1600m
        alertname: CachemonWorkloadWaitCauseRegressed
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop/web, cause: conflict}
            exp_annotations:
              summary: shop/web spends an estimated 50% of its CPU time in conflict waits, far more than a day ago; `cachectl why` on its hosts says where.
    promql_expr_test:
      - expr: round(service:cachemon_cpu_seconds:rate30m, 0.25)
        eval_time: 1600m
        exp_samples:
          - {labels: '{service="db"}', value: 1}
          - {labels: '{service="mail"}', value: 1}
          - {labels: '{service="web"}', value: 10}
      - expr: round(service:cachemon_estimated_wait_share:ratio_rate30m, 0.25)
        eval_time: 1600m
        exp_samples:
          - {labels: '{service="db"}', value: 0.25}
          - {labels: '{service="mail"}', value: 0.25}
          - {labels: '{service="web"}', value: 0.5}
      - expr: round(workload_cause:cachemon_estimated_wait_share:ratio_rate30m, 0.25)
        eval_time: 1600m
        exp_samples:
          - {labels: '{workload="shop/web", cause="conflict"}', value: 0.5}
