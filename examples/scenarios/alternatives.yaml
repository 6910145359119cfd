# The work of day.yaml, in a cluster that has an Intel and an AMD group of each shape, in case one sells out.
# The two waste the same, so least-waste takes either.
name: a day at a shop with Intel and AMD groups
duration: 24h

groups:
  - {name: small-intel, types: [m6i.large], zones: &zones [us-east-1a, us-east-1b, us-east-1c], min: 3, max: 30}
  - {name: small-amd, types: [m6a.large], zones: *zones, max: 30}
  - {name: general-intel, types: [m6i.xlarge], zones: *zones, max: 30}
  - {name: general-amd, types: [m6a.xlarge], zones: *zones, max: 30}
  - {name: compute-intel, types: [c6i.2xlarge], zones: *zones, max: 20}
  - {name: compute-amd, types: [c6a.2xlarge], zones: *zones, max: 20}
  - {name: memory-intel, types: [r6i.xlarge], zones: *zones, max: 20}
  - {name: memory-amd, types: [r6a.xlarge], zones: *zones, max: 20}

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

batches:
  - {name: nightly-etl, replicas: 6, cpu: "2", memory: 12Gi, at: 1h30m, takes: 90m}
  - {name: image-resize, replicas: 8, cpu: 1500m, memory: 1Gi, at: 3h, every: 6h, takes: 25m}
  - {name: reports, replicas: 2, cpu: "3", memory: 8Gi, at: 8h15m, every: 4h, takes: 40m}
