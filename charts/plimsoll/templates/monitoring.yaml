{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" (dict "root" .) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "plimsoll.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8085
      targetPort: http
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "plimsoll.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "plimsoll.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ toYaml .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "plimsoll.metadata" (dict "root" . "labels" .Values.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plimsoll.metadata" (dict "root" . "name" (print (include "plimsoll.name" .) "-dashboard") "labels" .Values.dashboard.labels) | nindent 2 }}
data:
  plimsoll.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
