# Every value is taken as text: none is run as a template, and $(NAME) is not expanded.
# examples/helm has a short file for each cloud, and docs/install.md has the steps.

image:
  # Required. No image is published, so build and push your own.
  repository: ""
  tag: dev
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The name of the Deployment, its account and its roles. Empty means the release's name.
fullnameOverride: ""

# aws (which includes Spot Ocean), huaweicloud or gke.
cloudProvider: aws

## Which groups to scale. At least one of aws.clusterName, ocean.cluster, groups and discovery is required.

# Groups by name, as in [{name: web, min: 0, max: 10}]. Each becomes a --nodes flag.
groups: []
# Further values of --node-group-auto-discovery.
discovery: []

aws:
  # Selects the Auto Scaling groups that have both k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/NAME.
  clusterName: ""
  # Empty leaves it to the environment, or else to the region label of a node.
  region: ""
  # The role for IRSA. Leave it empty with EKS Pod Identity.
  roleARN: ""

ocean:
  # Selects the launch specs of the Ocean cluster with this ID, name or controller ID.
  cluster: ""
  # A Secret whose key "credentials" holds a Spot credentials file. A new token needs no restart.
  credentialsSecret: ""

gke:
  # Required for gke: projects/PROJECT/locations/LOCATION/clusters/NAME.
  cluster: ""
  # The Google service account for Workload Identity. Leave it empty if you grant roles to the pods' own account.
  serviceAccount: ""

## How to scale

# One expander or a chain, such as priority,price.
expander: price
# The priority expander's YAML, as text. Empty leaves its ConfigMap to you.
priorities: ""

consolidation:
  # Moves pods to lower the bill.
  enabled: true
  # Only reports what it would do, whether enabled or not.
  dryRun: false

# Further flags, as in [--balance-similar-node-groups, --v=2].
extraArgs: []

# The file of --plimsoll-config, as a map or as text: --set-file config=config.yaml. A change restarts the pods.
config: {}
# The CSV file of --price-rates-file: --set-file rates=rates.csv.
rates: ""

# Credentials are in Secrets that you create, so that none passes through Helm.
cloudConfig:
  # A Secret that holds the file of --cloud-config. Required for huaweicloud.
  secret: ""
  key: cloud-config
# Secrets whose keys become environment variables.
envFromSecrets: []
# Further variables, as in {HTTPS_PROXY: "http://proxy:3128"}.
env: {}

# Each of these features of the core gets its flags and its RBAC rules. Each needs its CRD.
capacityBuffers: false
capacityQuotas: false
provisioningRequests: false
crds:
  # Installs all three CRDs, which "make crds" copies into the chart. Uninstalling keeps them.
  install: false

## Sharing a cluster

# Empty means upstream's names, so that the two take turns within a namespace. On gke, which runs an autoscaler of
# its own under those names, it means plimsoll and plimsoll-status.
leaseName: ""
statusConfigMap: ""
# Helm refuses to go on while an autoscaler holds a lease of that name in another namespace.
# Set this if the two share no group.
allowOtherAutoscaler: false

## The pods

replicas: 2
podDisruptionBudget: true
priorityClassName: system-cluster-critical
resources:
  requests:
    cpu: 100m
    memory: 600Mi
  limits:
    # Grows with the number of pods and nodes.
    memory: 1Gi
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty keeps the pods off Ocean's nodes when ocean.credentialsSecret or ocean.cluster is set.
affinity: {}
# Default does without the cluster's DNS, whose pods may be waiting for a node.
dnsPolicy: ClusterFirst
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  create: true
  # Empty means the Deployment's name.
  name: ""
  annotations: {}

rbac:
  create: true
  # Further rules, for the whole cluster and for the release's namespace.
  clusterRules: []
  namespaceRules: []

## Monitoring. The first two need the Prometheus Operator, whose selectors the labels must match.

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
# The rules of files/alerts.yaml, as a PrometheusRule.
alerts:
  enabled: false
  labels: {}
# files/dashboard.json, as a ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
