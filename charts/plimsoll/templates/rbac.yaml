{{- if .Values.rbac.create -}}
{{- $name := include "plimsoll.name" . | toYaml -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "plimsoll.labels" (list . dict) | nindent 4 }}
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
  {{- if eq .Values.cloudProvider "huaweicloud" }}
  # A cluster without a cloud controller would keep the Node of a removed machine.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
  {{- end }}
  {{- if .Values.capacityBuffers }}
  # Capacity buffers. Pods are created only as dry runs, which RBAC cannot tell from real ones.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.capacityQuotas }}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas/status]
    verbs: [patch]
  {{- end }}
  {{- if .Values.provisioningRequests }}
  # The core deletes a provisioning request a week after it has ended.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, delete]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch]
  {{- end }}
  {{- with .Values.rbac.clusterRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "plimsoll.metadata" (dict "root" .) | nindent 2 }}
rules:
  # RBAC cannot limit "create" to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "plimsoll.lease" . | toYaml }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "plimsoll.status" . | toYaml }}]
    verbs: [get, update, delete]
  {{- if has "priority" (splitList "," .Values.expander) }}
  # The priority expander watches the whole namespace for its ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  {{- end }}
  {{- with .Values.rbac.namespaceRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ toYaml $.Release.Namespace }}
  {{- end }}
  labels: {{- include "plimsoll.labels" (list $ dict) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "plimsoll.account" $ | toYaml }}
    namespace: {{ toYaml $.Release.Namespace }}
{{- end }}
{{- end }}
