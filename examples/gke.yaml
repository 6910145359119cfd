# Plimsoll on GKE. Read docs/gke.md first. In a copy, replace the image with the one that you built and pushed, the
# Google service account, --gke-cluster, and the Dataproc cluster and limits in --node-group-auto-discovery.
# Nothing here is named cluster-autoscaler, as GKE's own autoscaler has that name.
#
# Generated from charts/plimsoll by hack/manifests.sh.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
  annotations:
    iam.gke.io/gcp-service-account: plimsoll@my-project.iam.gserviceaccount.com
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
rules:
  # Taint, cordon and drain a node before it is removed.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Read what decides whether a pod fits a node, and whether it may be moved.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, replicationcontrollers, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
rules:
  # RBAC cannot limit "create" to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [plimsoll]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-status]
    verbs: [get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: kube-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
spec:
  replicas: 2
  # A pod with wrong settings exits at once, and so stops a rolling update before the leader is replaced.
  minReadySeconds: 15
  selector:
    matchLabels:
      app: plimsoll
  template:
    metadata:
      labels:
        app: plimsoll
        app.kubernetes.io/name: plimsoll
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        prometheus.io/port: "8085"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: plimsoll
      priorityClassName: system-cluster-critical
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      # Only a preference, or the standby replica of a small cluster would buy a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: plimsoll
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cluster-autoscaler
          image: registry.example.com/plimsoll:dev
          imagePullPolicy: IfNotPresent
          command: [/cluster-autoscaler]
          args:
            - "--cloud-provider=gke"
            - "--namespace=kube-system"
            - "--expander=price"
            - "--consolidation"
            - "--gke-cluster=projects/my-project/locations/us-central1/clusters/my-cluster"
            - "--node-group-auto-discovery=dataproc:cluster=my-spark,role=spark-executor,min=0,max=10"
            - "--leader-elect-resource-name=plimsoll"
            - "--status-config-map-name=plimsoll-status"
          ports:
            - name: http
              containerPort: 8085
          livenessProbe:
            httpGet:
              path: /health-check
              port: http
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 600Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app: plimsoll
    app.kubernetes.io/name: plimsoll
spec:
  maxUnavailable: 1
  # A replica that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: plimsoll
