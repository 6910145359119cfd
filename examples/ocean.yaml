# Plimsoll with Spot Ocean. Read the warning in docs/ocean.md first. This Deployment replaces the one in
# cluster-autoscaler.yaml, which has the account and its rights. Set the values marked CHANGE in both files, and then:
#
#   kubectl -n kube-system create secret generic spot-credentials --from-file=credentials=$HOME/.spotinst/credentials
#   kubectl apply -f cluster-autoscaler.yaml -f ocean.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
  labels:
    app: cluster-autoscaler
spec:
  replicas: 1
  selector:
    matchLabels:
      app: cluster-autoscaler
  template:
    metadata:
      labels:
        app: cluster-autoscaler
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        prometheus.io/scrape: "true"
        prometheus.io/port: "8085"
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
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
      volumes:
        - name: spot
          secret:
            secretName: spot-credentials
            defaultMode: 0440
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cluster-autoscaler
          image: registry.example.com/plimsoll:dev # CHANGE to the image that you built and pushed.
          command: [/cluster-autoscaler]
          args:
            - --expander=price
            # Moves pods to lower the bill. See docs/consolidation.md, and try --consolidation-dry-run first.
            - --consolidation
            # CHANGE my-cluster to the Ocean cluster's ID, name or controller ID.
            - --node-group-auto-discovery=ocean:cluster=my-cluster
            # Auto Scaling groups to compete with and to fall back on. CHANGE my-cluster, or remove the flag.
            - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/my-cluster
          env:
            # A mounted file follows its Secret, so a new token needs no restart.
            - name: SPOTINST_CREDENTIALS_FILE
              value: /etc/spot/credentials
          volumeMounts:
            - name: spot
              mountPath: /etc/spot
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
            requests:
              cpu: 100m
              memory: 600Mi
            limits:
              memory: 1Gi # Grows with the number of pods and nodes.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
