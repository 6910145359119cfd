# A weekday at a small online shop. `make demo` plays it; `make demo SCENARIO=FILE` plays another.
# All groups are on-demand, as least-waste cannot tell spot from on-demand and would lose on that alone.
name: a day at a shop
duration: 24h
# Further keys: cloud, and the autoscaler's flags, as in flags: [--scale-down-unneeded-time=5m].

# EKS managed node groups in us-east-1, added over the years and so of several generations. Each shape has one
# type, so the tightest fit is nearly always the cheapest too. In alternatives.yaml it is not.
# Further keys: size, spot, labels, taints.
groups:
  - {name: general-small, types: [m5.large], zones: &zones [us-east-1a, us-east-1b, us-east-1c], min: 3, max: 30}
  - {name: general, types: [m6a.xlarge], zones: *zones, max: 30}
  - {name: general-large, types: [m7i.2xlarge], zones: *zones, max: 10}
  - {name: compute, types: [c6a.2xlarge], zones: *zones, max: 20}
  - {name: memory, types: [r5.xlarge], zones: *zones, max: 20}

# A curve gives the replicas at equal steps through the day: here every two hours, from midnight.
# Further keys: resources, nodeSelector, tolerations, annotations, volumeZone.
services:
  - {name: node-agent, kind: DaemonSet, cpu: 150m, memory: 250Mi}
  - {name: ingress, replicas: 3, cpu: 500m, memory: 512Mi, onePerNode: true, maxUnavailable: 1}
  - {name: database, kind: StatefulSet, replicas: 2, cpu: "1", memory: 12Gi, maxUnavailable: 1}
  - name: storefront
    cpu: 750m
    memory: 1Gi
    spreadZones: true
    maxUnavailable: 2
    curve: [6, 4, 3, 4, 10, 16, 18, 16, 16, 20, 22, 12]
  - name: checkout
    cpu: "1"
    memory: 3Gi
    maxUnavailable: 1
    curve: [2, 2, 2, 2, 4, 6, 8, 6, 6, 8, 9, 4]
  - name: search
    cpu: 500m
    memory: 5Gi
    maxUnavailable: 1
    curve: [2, 2, 2, 2, 3, 5, 6, 5, 5, 6, 6, 3]

# A batch first runs `at` a time after the start, and then `every` so often if that is given.
batches:
  - {name: nightly-etl, replicas: 6, cpu: "2", memory: 12Gi, at: 1h30m, takes: 90m}
  - {name: image-resize, replicas: 8, cpu: 1500m, memory: 1Gi, at: 3h, every: 6h, takes: 25m}
  - {name: reports, replicas: 2, cpu: "3", memory: 8Gi, at: 8h15m, every: 4h, takes: 40m}
