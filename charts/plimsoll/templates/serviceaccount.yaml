{{- if .Values.serviceAccount.create -}}
{{- $annotations := deepCopy .Values.serviceAccount.annotations -}}
{{- with .Values.aws.roleARN }}{{ $_ := set $annotations "eks.amazonaws.com/role-arn" . }}{{ end -}}
{{- with .Values.gke.serviceAccount }}{{ $_ := set $annotations "iam.gke.io/gcp-service-account" . }}{{ end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" (dict "root" . "name" (include "plimsoll.account" .)) | nindent 2 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
