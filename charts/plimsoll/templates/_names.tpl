{{- define "plimsoll.name" -}}
{{ .Values.fullnameOverride | default .Release.Name }}
{{- end }}

{{- define "plimsoll.account" -}}
{{ .Values.serviceAccount.name | default (include "plimsoll.name" .) }}
{{- end }}

{{- define "plimsoll.lease" -}}
{{ .Values.leaseName | default (ternary "plimsoll" "cluster-autoscaler" (eq .Values.cloudProvider "gke")) }}
{{- end }}

{{- define "plimsoll.status" -}}
{{ .Values.statusConfigMap | default (ternary "plimsoll-status" "cluster-autoscaler-status" (eq .Values.cloudProvider "gke")) }}
{{- end }}

{{/* A selector cannot be changed, and this is the one in upstream's plain manifests. */}}
{{- define "plimsoll.selector" -}}
{{ toYaml (dict "app" (include "plimsoll.name" .)) }}
{{- end }}

{{/* The labels of an object, given the root and further labels. Those of the chart win. */}}
{{- define "plimsoll.labels" -}}
{{- $own := set (include "plimsoll.selector" (first .) | fromYaml) "app.kubernetes.io/name" "plimsoll" -}}
{{ toYaml (merge $own (last .)) }}
{{- end }}

{{/* The metadata of a namespaced object, given "root" and, if wanted, "name" and "labels". */}}
{{- define "plimsoll.metadata" -}}
name: {{ .name | default (include "plimsoll.name" .root) | toYaml }}
namespace: {{ toYaml .root.Release.Namespace }}
labels: {{- include "plimsoll.labels" (list .root (.labels | default dict)) | nindent 2 }}
{{- end }}
