{{/* What values.schema.json cannot say, or cannot say with a remedy. */}}
{{- define "plimsoll.checks" -}}
{{- $v := .Values -}}
{{- if not $v.image.repository -}}
{{- fail "image.repository is required: no image is published, so build and push one as docs/install.md shows" -}}
{{- end -}}
{{- if not (or $v.aws.clusterName $v.ocean.cluster $v.groups $v.discovery) -}}
{{- fail "no group is selected: set aws.clusterName, ocean.cluster, groups or discovery" -}}
{{- end -}}
{{- range $v.groups -}}
{{- if gt (int .min) (int .max) }}{{ fail (printf "group %q has a min above its max" .name) }}{{ end -}}
{{- end -}}
{{- if and (ne $v.cloudProvider "aws") (or $v.aws.clusterName $v.aws.roleARN $v.ocean.cluster) -}}
{{- fail "aws and ocean are for cloudProvider=aws: select groups with groups or discovery" -}}
{{- end -}}
{{- if and $v.ocean.cluster (not (or $v.ocean.credentialsSecret $v.envFromSecrets $v.extraVolumes)) -}}
{{- fail "ocean.cluster needs Spot credentials: set ocean.credentialsSecret" -}}
{{- end -}}
{{- if and (eq $v.cloudProvider "huaweicloud") (not (or $v.cloudConfig.secret $v.extraVolumes)) -}}
{{- fail "huaweicloud needs its cloud-config: set cloudConfig.secret" -}}
{{- end -}}
{{- if ne (eq $v.cloudProvider "gke") (not (empty $v.gke.cluster)) -}}
{{- fail "cloudProvider=gke and gke.cluster go together: set both or neither" -}}
{{- end -}}
{{- if and (eq $v.cloudProvider "gke") (eq (include "plimsoll.name" .) "cluster-autoscaler") -}}
{{- fail "GKE has roles of its own named cluster-autoscaler: give the release another name" -}}
{{- end -}}
{{- if and (not $v.serviceAccount.create) (or $v.aws.roleARN $v.gke.serviceAccount $v.serviceAccount.annotations) -}}
{{- fail "aws.roleARN, gke.serviceAccount and serviceAccount.annotations need serviceAccount.create: annotate your own account instead" -}}
{{- end -}}
{{- if and $v.priorities (not (has "priority" (splitList "," $v.expander))) -}}
{{- fail "priorities has no effect unless expander names it: set expander to priority,price" -}}
{{- end -}}

{{- /* Set behind the chart's back, these flags would part from its RBAC rules and probes. */ -}}
{{- $instead := dict
  "address" "the port 8085" "namespace" "helm's --namespace" "cloud-provider" "cloudProvider" "expander" "expander"
  "leader-elect-resource-name" "leaseName" "status-config-map-name" "statusConfigMap" -}}
{{- range $v.extraArgs -}}
{{- $flag := regexFind "[^-=][^=]*" . | replace "_" "-" -}}
{{- with get $instead $flag }}{{ fail (printf "extraArgs may not set --%s: use %s" $flag .) }}{{ end -}}
{{- if and (regexMatch "^--leader[-_]elect=[0fF]" .) (gt (int $v.replicas) 1) -}}
{{- fail "without leader election every replica would scale the same groups: set replicas to 1" -}}
{{- end -}}
{{- end -}}

{{- /* A lease keeps out only the autoscalers of its own namespace. "helm template" sees no leases. */ -}}
{{- if not $v.allowOtherAutoscaler -}}
{{- $name := include "plimsoll.lease" . -}}
{{- range (lookup "coordination.k8s.io/v1" "Lease" "" "").items -}}
{{- if and (eq .metadata.name $name) (ne .metadata.namespace $.Release.Namespace) (dig "spec" "holderIdentity" "" .) -}}
{{- $renewed := dig "spec" "renewTime" "" . | toDate "2006-01-02T15:04:05Z07:00" -}}
{{- if $renewed.After (dateModify "-2m" now) -}}
{{- fail (printf "an autoscaler has held the lease %s/%s in the last two minutes, and both would scale the same groups: install into that namespace, or remove it first, or set allowOtherAutoscaler if the two share no group" .metadata.namespace $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}
