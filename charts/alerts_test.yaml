# For "promtool test rules". Each case lists every alert that fires, so it also shows that the others do not.
rule_files: [plimsoll/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy cluster is quiet through a change of leader
    interval: 1m
    input_series:
      - {series: 'plimsoll_state_age_seconds{pod="a",backend="asg"}', values: 20x60 stale}
      - {series: 'plimsoll_state_age_seconds{pod="b",backend="asg"}', values: _x64 20x60}
      - {series: 'cluster_autoscaler_last_activity{pod="a",activity="main"}', values: 0+60x60 stale}
      - {series: 'cluster_autoscaler_last_activity{pod="a",activity="mainSuccessful"}', values: 0+60x60 stale}
      - {series: 'cluster_autoscaler_last_activity{pod="b",activity="main"}', values: _x64 3840+60x60}
      - {series: 'cluster_autoscaler_last_activity{pod="b",activity="mainSuccessful"}', values: _x65 3900+60x60}
      - {series: 'cluster_autoscaler_cluster_safe_to_autoscale{pod="a"}', values: 1x60 stale}
      - {series: 'cluster_autoscaler_unschedulable_pods_count{pod="a",type="unschedulable"}', values: 9x20 0 9x20 0x99}
      - {series: 'plimsoll_findings{pod="a",code="action-unavailable",severity="warning"}', values: 1x120}
      - {series: 'plimsoll_findings{pod="a",node_group="web",code="subnet-full",severity="error"}', values: 1x5 stale}
      - {series: 'plimsoll_price_age_seconds{pod="a",table="on-demand",source="built-in"}', values: 9000000x120}
      - {series: 'plimsoll_consolidations_total{pod="a",result="abandoned"}', values: 0+1x120}
      - {series: 'plimsoll_consolidations_total{pod="a",result="finished"}', values: 0+1x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: nobody leads
    interval: 1m
    input_series:
      - {series: 'plimsoll_state_age_seconds{pod="a",backend="asg"}', values: 20x5 stale}
    promql_expr_test:
      - expr: &firing max without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="PlimsollNotRunning",severity="critical"}', value: 1}

  - name: one leader's loop is stuck, and another's has never succeeded
    interval: 1m
    input_series:
      - {series: 'plimsoll_state_age_seconds{job="stuck",backend="asg"}', values: 20x20}
      - {series: 'cluster_autoscaler_last_activity{job="stuck",activity="main"}', values: 0+60x5 300x15}
      - {series: 'cluster_autoscaler_last_activity{job="stuck",activity="mainSuccessful"}', values: 0+60x4 240x15}
      - {series: 'cluster_autoscaler_last_activity{job="failing",activity="main"}', values: 0+60x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="PlimsollLoopFailing",job="stuck",severity="critical"}', value: 1}
          - {labels: '{alertname="PlimsollLoopFailing",job="failing",severity="critical"}', value: 1}

  - name: lasting faults
    interval: 1m
    input_series:
      - {series: 'plimsoll_state_age_seconds{pod="a",backend="asg"}', values: 20x90}
      - {series: 'plimsoll_state_age_seconds{pod="a",backend="ocean"}', values: 0+60x90}
      - {series: 'cluster_autoscaler_cluster_safe_to_autoscale{pod="a"}', values: 0x90}
      - {series: 'cluster_autoscaler_unschedulable_pods_count{pod="a",type="unschedulable"}', values: 3x70 stale}
      - {series: 'cluster_autoscaler_unschedulable_pods_count{pod="b",type="unschedulable"}', values: _x71 3x20}
      - {series: 'cluster_autoscaler_failed_scale_ups_total{pod="a",reason="timeout"}', values: 0x40 3x50}
      - {series: 'cluster_autoscaler_failed_scale_ups_total{pod="a",reason="apiCallError"}', values: 0x40 3x50}
      - {series: 'plimsoll_price_age_seconds{pod="a",table="spot",source="live"}', values: 173000+60x90}
      - {series: 'plimsoll_consolidations_total{pod="a",result="abandoned"}', values: 0x30 4x60}
      - {series: 'plimsoll_consolidations_total{pod="a",result="finished"}', values: 7x90}
      # Seen for five minutes after each try, between back-offs.
      - series: plimsoll_findings{pod="a",node_group="web",code="quota-reached",severity="error"}
        values: 1x4 stale _x24 1x4 stale _x24 1x4 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="PlimsollBackendStale",backend="ocean",severity="critical"}', value: 1}
          - {labels: '{alertname="PlimsollClusterUnhealthy",severity="critical"}', value: 1}
          - {labels: '{alertname="PlimsollFinding",node_group="web",code="quota-reached",severity="warning"}', value: 1}
          - {labels: '{alertname="PlimsollPodsPending",severity="warning"}', value: 1}
          - {labels: '{alertname="PlimsollScaleUpsFailing",severity="warning"}', value: 1}
          - {labels: '{alertname="PlimsollPricesStale",table="spot",severity="warning"}', value: 1}
          - {labels: '{alertname="PlimsollConsolidationsAbandoned",severity="warning"}', value: 1}
    alert_rule_test:
      - alertname: PlimsollFinding
        eval_time: 80m
        exp_alerts:
          - exp_labels: {node_group: web, code: quota-reached, severity: warning}
            exp_annotations:
              summary: Plimsoll reports quota-reached for the group web.
              description: The PlimsollFinding event and the leader's log have the cause and the remedy.
