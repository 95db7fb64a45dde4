{{- $namespace := include "pv-labeler.namespace" . }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "pv-labeler.metadata" (dict "root" $ "labels" .labels) }}
spec:
  selector:
    matchLabels: {{- include "pv-labeler.selector" $ | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ quote .interval }}}
{{- end }}
{{- end }}

{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $rules := $.Files.Get "files/alerts.yaml" | replace `namespace=~".*"` (printf "namespace=%q" $namespace) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "pv-labeler.metadata" (dict "root" $ "labels" .labels) }}
spec: {{- fromYaml $rules | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "pv-labeler.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .labels) }}
data:
  pv-labeler.json: | {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
