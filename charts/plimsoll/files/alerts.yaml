# Prometheus rules for Plimsoll. docs/monitoring.md says what to do about each.
# Only the leader serves these metrics. Its pod is dropped from the labels, so an alert outlasts a change of leader.
groups:
  - name: plimsoll
    rules:
      - alert: PlimsollNotRunning
        expr: absent(plimsoll_state_age_seconds)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No replica of Plimsoll is scaling the cluster.
          description: None has started its loop, or none is scraped. Read the pods' logs, and see who holds the lease.

      - alert: PlimsollLoopFailing
        # A leader that has never finished a loop has no time of success at all.
        expr: |
          max without (instance, pod, activity) (cluster_autoscaler_last_activity{activity="main"})
            unless
          max without (instance, pod, activity) (cluster_autoscaler_last_activity{activity="mainSuccessful"}) > time() - 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The autoscaler's loop is failing or stuck.
          description: No loop has succeeded for over five minutes. The leader's log has the error.

      - alert: PlimsollBackendStale
        expr: max without (instance, pod) (plimsoll_state_age_seconds) > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The groups of {{ $labels.backend }} cannot be listed, and keep their size.
          description: Look in the leader's log for "Cannot list node groups", and restore access to the cloud.

      - alert: PlimsollClusterUnhealthy
        expr: min without (instance, pod) (cluster_autoscaler_cluster_safe_to_autoscale) == 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: Too many nodes are unready, so the autoscaler has stopped scaling.
          description: Repair or delete the unready nodes. The status ConfigMap counts them by group.

      - alert: PlimsollFinding
        # A launch failure is a finding for five minutes at a time, with pauses of up to 30 while its group is backed off.
        expr: max without (instance, pod, severity) (max_over_time(plimsoll_findings{severity="error"}[30m])) > 0
        for: 40m
        labels:
          severity: warning
        annotations:
          summary: Plimsoll reports {{ $labels.code }}{{ with $labels.node_group }} for the group {{ . }}{{ end }}.
          description: The PlimsollFinding event and the leader's log have the cause and the remedy.

      - alert: PlimsollPodsPending
        expr: max without (instance, pod, type) (cluster_autoscaler_unschedulable_pods_count{type="unschedulable"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Pods have been waiting for a node for half an hour.
          description: '"plimsoll explain POD" says why no group is grown for one.'

      - alert: PlimsollScaleUpsFailing
        expr: |
          sum without (instance, pod, reason, gpu_resource_name, gpu_name, dra_drivers) (
            increase(cluster_autoscaler_failed_scale_ups_total[1h])
          ) > 5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: More than five scale-ups have failed within an hour.
          description: The ScaleUpFailed events have the cloud's reasons.

      - alert: PlimsollPricesStale
        expr: max without (instance, pod, source) (plimsoll_price_age_seconds{source="live"}) > 2 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The price table {{ $labels.table }} was last read over two days ago.
          description: Nodes are still bought by its old prices. A finding names the call that fails.

      - alert: PlimsollConsolidationsAbandoned
        expr: |
          sum without (instance, pod, result) (increase(plimsoll_consolidations_total{result="abandoned"}[6h])) > 3
            unless
          sum without (instance, pod, result) (increase(plimsoll_consolidations_total{result="finished"}[6h])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Consolidations keep stopping part-way, which can cost money and move pods for nothing.
          description: The ConsolidationAbandoned events say why.
