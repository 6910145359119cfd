{{/* The kubelet expands $(NAME) in arguments and variables, and reads $$ as $. */}}
{{- define "plimsoll.literal" -}}
{{ replace "$" "$$" . | toJson }}
{{- end }}

{{- define "plimsoll.args" -}}
{{- $v := .Values -}}
{{- $args := list (print "--cloud-provider=" $v.cloudProvider) (print "--namespace=" .Release.Namespace) (print "--expander=" $v.expander) -}}
{{- if $v.consolidation.enabled }}{{ $args = append $args "--consolidation" }}{{ end -}}
{{- if $v.consolidation.dryRun }}{{ $args = append $args "--consolidation-dry-run" }}{{ end -}}

{{- with $v.gke.cluster }}{{ $args = append $args (print "--gke-cluster=" .) }}{{ end -}}
{{- with $v.ocean.cluster }}{{ $args = append $args (print "--node-group-auto-discovery=ocean:cluster=" .) }}{{ end -}}
{{- with $v.aws.clusterName -}}
{{- $args = append $args (print "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/" .) -}}
{{- end -}}
{{- range $v.discovery }}{{ $args = append $args (print "--node-group-auto-discovery=" .) }}{{ end -}}
{{- range $v.groups }}{{ $args = append $args (printf "--nodes=%d:%d:%s" (int .min) (int .max) .name) }}{{ end -}}

{{- $lease := include "plimsoll.lease" . -}}
{{- if ne $lease "cluster-autoscaler" }}{{ $args = append $args (print "--leader-elect-resource-name=" $lease) }}{{ end -}}
{{- $status := include "plimsoll.status" . -}}
{{- if ne $status "cluster-autoscaler-status" }}{{ $args = append $args (print "--status-config-map-name=" $status) }}{{ end -}}

{{- if $v.config }}{{ $args = append $args "--plimsoll-config=/etc/plimsoll/config.yaml" }}{{ end -}}
{{- if $v.rates }}{{ $args = append $args "--price-rates-file=/etc/plimsoll/rates.csv" }}{{ end -}}
{{- if $v.cloudConfig.secret }}{{ $args = append $args (print "--cloud-config=/etc/cloud-config/" $v.cloudConfig.key) }}{{ end -}}

{{- if $v.capacityBuffers -}}
{{- $args = concat $args (list "--capacity-buffer-controller-enabled" "--capacity-buffer-pod-injection-enabled") -}}
{{- end -}}
{{- if $v.capacityQuotas }}{{ $args = append $args "--capacity-quotas-enabled" }}{{ end -}}
{{- if $v.provisioningRequests }}{{ $args = append $args "--enable-provisioning-requests" }}{{ end -}}

{{- range concat $args $v.extraArgs }}
- {{ include "plimsoll.literal" . }}
{{- end }}
{{- end }}

{{- define "plimsoll.env" -}}
{{- $env := deepCopy .Values.env -}}
{{- with .Values.aws.region }}{{ $_ := set $env "AWS_REGION" . }}{{ end -}}
{{- if .Values.ocean.credentialsSecret }}{{ $_ := set $env "SPOTINST_CREDENTIALS_FILE" "/etc/spot/credentials" }}{{ end -}}
{{- range $name, $value := $env }}
- name: {{ toYaml $name }}
  value: {{ include "plimsoll.literal" (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}
{{- end }}

{{/* The chart's own volumes, by name. Each is mounted whole at /etc/NAME, so that its files follow their source. */}}
{{- define "plimsoll.volumes" -}}
{{- $volumes := dict -}}
{{- if or .Values.config .Values.rates -}}
{{- $_ := set $volumes "plimsoll" (dict "configMap" (dict "name" (print (include "plimsoll.name" .) "-config"))) -}}
{{- end -}}
{{- range $name, $secret := dict "cloud-config" .Values.cloudConfig.secret "spot" .Values.ocean.credentialsSecret -}}
{{- with $secret }}{{ $_ := set $volumes $name (dict "secret" (dict "secretName" . "defaultMode" 0440)) }}{{ end -}}
{{- end -}}
{{ toYaml $volumes }}
{{- end }}
