{{- include "plimsoll.checks" . -}}
{{- $v := .Values -}}

{{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" -}}
{{- if not $v.serviceMonitor.enabled -}}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "8085") -}}
{{- end -}}
{{- /* The config file is read only at start. */ -}}
{{- with $v.config }}{{ $_ := set $annotations "plimsoll/config-checksum" (toJson . | sha256sum) }}{{ end -}}

{{- $volumes := list -}}
{{- $mounts := list -}}
{{- range $name, $source := include "plimsoll.volumes" . | fromYaml -}}
{{- $volumes = append $volumes (set $source "name" $name) -}}
{{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/" $name) "readOnly" true) -}}
{{- end -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ int $v.replicas }}
  # A pod with wrong settings exits at once, and so stops a rolling update before the leader is replaced.
  minReadySeconds: 15
  selector:
    matchLabels: {{- include "plimsoll.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "plimsoll.labels" (list . $v.podLabels) | nindent 8 }}
      annotations: {{- mergeOverwrite $annotations $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "plimsoll.account" . | toYaml }}
      {{- with $v.priorityClassName }}
      priorityClassName: {{ toYaml . }}
      {{- end }}
      dnsPolicy: {{ $v.dnsPolicy }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ toYaml . }}
        {{- end }}
      {{- end }}
      {{- with $v.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if $v.affinity }}
      affinity: {{- toYaml $v.affinity | nindent 8 }}
      {{- else if or $v.ocean.cluster $v.ocean.credentialsSecret }}
      # Rolls and shutdown hours must not take the autoscaler's own node.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: spotinst.io/node-lifecycle
                    operator: DoesNotExist
      {{- end }}
      # Only a preference, or the standby replica of a small cluster would buy a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "plimsoll.selector" . | nindent 14 }}
      securityContext: {{- toYaml $v.podSecurityContext | nindent 8 }}
      {{- with concat $volumes $v.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: cluster-autoscaler
          image: {{ print $v.image.repository (ternary (print ":" $v.image.tag) (print "@" $v.image.digest) (empty $v.image.digest)) | toYaml }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          command: [/cluster-autoscaler]
          args: {{- include "plimsoll.args" . | trim | nindent 12 }}
          {{- with include "plimsoll.env" . | trim }}
          env: {{- nindent 12 . }}
          {{- end }}
          {{- with $v.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef:
                name: {{ toYaml . }}
            {{- end }}
          {{- end }}
          {{- with concat $mounts $v.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8085
          livenessProbe:
            httpGet:
              path: /health-check
              port: http
            timeoutSeconds: 5
          resources: {{- toYaml $v.resources | nindent 12 }}
          securityContext: {{- toYaml $v.securityContext | nindent 12 }}
