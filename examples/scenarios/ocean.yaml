# Spot Ocean beside an Auto Scaling group. Play it with `make demo SCENARIO=examples/scenarios/ocean.yaml`.
# Ocean has no capacity over lunch, so the peak goes to the group to fall back on.
# Unlike in day.yaml, part of the saving is only that least-waste cannot tell spot from on-demand.
name: a day with Spot Ocean
duration: 24h

groups:
  - {name: system, types: [m6i.large], zones: &zones [us-east-1a, us-east-1b], min: 2, max: 2}
  - {name: fallback, types: [m6i.xlarge], zones: *zones, max: 20}
  # `ocean` makes a group a launch spec.
  - {name: ocean-general, ocean: true, spot: true, types: [m6i.xlarge, m6a.xlarge], zones: *zones, max: 20}
  - {name: ocean-compute, ocean: true, spot: true, types: [c6i.2xlarge, c6a.2xlarge], zones: *zones, max: 10}

oceanSoldOut:
  - {at: 10h30m, takes: 3h}

services:
  - {name: node-agent, kind: DaemonSet, cpu: 150m, memory: 250Mi}
  - {name: ingress, replicas: 2, cpu: 500m, memory: 512Mi, onePerNode: true, maxUnavailable: 1}
  - name: storefront
    cpu: 900m
    memory: 3Gi
    maxUnavailable: 2
    curve: [4, 2, 2, 4, 8, 12, 28, 16, 12, 16, 12, 8]

batches:
  - {name: transcode, replicas: 6, cpu: 3500m, memory: 4Gi, at: 2h, every: 8h, takes: 45m}
