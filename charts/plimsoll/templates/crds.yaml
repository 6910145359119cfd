{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- /* Deleting a CRD would delete every object of its kind. */}}
{{- $_ := merge $crd.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml $crd }}
{{- else }}
{{- fail "crds.install needs the core's CRDs in the chart: run \"make crds\" first" }}
{{- end }}
{{- end }}
