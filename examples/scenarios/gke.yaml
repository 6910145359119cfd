# Spark jobs on node pools in an emulated GKE. Its prices are made up, so the bills only compare with each other.
# Types: e2, n2, n2d and c3, each highcpu, standard or highmem, with 2 to 96 vCPUs.
name: a day of Spark on GKE
cloud: gke
duration: 24h

# As in GKE, a pool's min, max and size are for each of its zones.
groups:
  - {name: system, types: [e2-standard-4], min: 1, max: 4}
  - {name: executors, types: [n2-standard-8], max: 12, labels: &label {role: executor}, taints: &taint ["role=executor:NoSchedule"]}
  - {name: executors-amd, types: [n2d-standard-8], max: 12, labels: *label, taints: *taint}
  - {name: executors-highmem, types: [n2-highmem-8], max: 12, labels: *label, taints: *taint}

services:
  - {name: node-agent, kind: DaemonSet, cpu: 150m, memory: 250Mi, tolerations: [{operator: Exists}]}
  - {name: spark-operator, replicas: 1, cpu: 500m, memory: 1Gi}

batches:
  - {name: etl-driver, replicas: 1, cpu: "1", memory: 4Gi, at: 30m, every: 3h, takes: 42m}
  - {name: etl, replicas: 12, cpu: "2", memory: 8Gi, nodeSelector: *label, tolerations: &executor [{key: role, operator: Exists}], at: 31m, every: 3h, takes: 40m}
  - {name: training-driver, replicas: 1, cpu: "1", memory: 4Gi, at: 2h, every: 12h, takes: 92m}
  - {name: training, replicas: 6, cpu: "3", memory: 26Gi, nodeSelector: *label, tolerations: *executor, at: 2h1m, every: 12h, takes: 90m}
