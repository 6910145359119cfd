{{- if or .Values.config .Values.rates }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plimsoll.metadata" (dict "root" . "name" (print (include "plimsoll.name" .) "-config")) | nindent 2 }}
{{- with .Values.config }}
data:
  config.yaml: {{ ternary . (toYaml .) (kindIs "string" .) | toJson }}
{{- end }}
{{- with .Values.rates }}
# A spreadsheet may have saved it as UTF-16, which "data" cannot hold.
binaryData:
  rates.csv: {{ b64enc . | quote }}
{{- end }}
{{- end }}
{{- with .Values.priorities }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plimsoll.metadata" (dict "root" $ "name" "cluster-autoscaler-priority-expander") | nindent 2 }}
data:
  priorities: {{ toJson . }}
{{- end }}
