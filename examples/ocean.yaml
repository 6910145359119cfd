# Plimsoll with Spot Ocean. Read the warning in docs/ocean.md first. This Deployment replaces the one in
# cluster-autoscaler.yaml, which has the account and its rights. Make that file's replacements in both. After "ocean:",
# my-cluster is the Ocean cluster's ID, name or controller ID. Remove the "asg:" flag to do without Auto Scaling groups.
#
#   kubectl -n kube-system create secret generic spot-credentials --from-file=credentials=$HOME/.spotinst/credentials
#   kubectl apply -f cluster-autoscaler.yaml -f ocean.yaml
#
# Generated from charts/plimsoll by hack/manifests.sh.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
  labels:
    app: cluster-autoscaler
    app.kubernetes.io/name: plimsoll
spec:
  replicas: 2
  # A pod with wrong settings exits at once, and so stops a rolling update before the leader is replaced.
  minReadySeconds: 15
  selector:
    matchLabels:
      app: cluster-autoscaler
  template:
    metadata:
      labels:
        app: cluster-autoscaler
        app.kubernetes.io/name: plimsoll
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        prometheus.io/port: "8085"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      # Rolls and shutdown hours must not take the autoscaler's own node.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: spotinst.io/node-lifecycle
                    operator: DoesNotExist
      # Only a preference, or the standby replica of a small cluster would buy a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: cluster-autoscaler
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      volumes:
        - name: spot
          secret:
            defaultMode: 288
            secretName: spot-credentials
      containers:
        - name: cluster-autoscaler
          image: registry.example.com/plimsoll:dev
          imagePullPolicy: IfNotPresent
          command: [/cluster-autoscaler]
          args:
            - "--cloud-provider=aws"
            - "--namespace=kube-system"
            - "--expander=price"
            - "--consolidation"
            - "--node-group-auto-discovery=ocean:cluster=my-cluster"
            - "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/my-cluster"
          env:
            - name: SPOTINST_CREDENTIALS_FILE
              value: "/etc/spot/credentials"
          volumeMounts:
            - mountPath: /etc/spot
              name: spot
              readOnly: true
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
