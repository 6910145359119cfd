# Auto Scaling groups in an emulated Huawei Cloud. Its prices are made up, so the bills only compare with each other.
# Flavors: s7, ac7, c7 and kc1 (Arm) at .2 or .4 GiB a vCPU, and m7 at .8, from large to 8xlarge.
name: a day on Huawei Cloud
cloud: huaweicloud
duration: 24h

groups:
  - {name: system, types: [s7.large.4], min: 2, max: 10}
  - {name: general, types: [c7.xlarge.4], max: 20}
  - {name: general-shared, types: [s7.xlarge.4], max: 20}
  # The first flavor that is in stock is launched.
  - {name: compute, types: [ac7.2xlarge.2, c7.2xlarge.2], max: 10}
  - {name: memory, types: [m7.xlarge.8], max: 10}

services:
  - {name: node-agent, kind: DaemonSet, cpu: 150m, memory: 250Mi}
  - {name: ingress, replicas: 2, cpu: 500m, memory: 512Mi, onePerNode: true, maxUnavailable: 1}
  - name: storefront
    cpu: 750m
    memory: 2Gi
    maxUnavailable: 2
    curve: [4, 2, 2, 4, 8, 14, 18, 16, 14, 18, 20, 10]

batches:
  - {name: nightly-etl, replicas: 4, cpu: "2", memory: 12Gi, at: 30m, takes: 90m}
  - {name: transcode, replicas: 8, cpu: 1500m, memory: 1Gi, at: 3h, every: 6h, takes: 25m}
