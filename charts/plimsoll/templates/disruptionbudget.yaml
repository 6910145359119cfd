{{- if .Values.podDisruptionBudget -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "plimsoll.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "plimsoll.selector" . | nindent 6 }}
{{- end }}
