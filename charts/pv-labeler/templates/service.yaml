apiVersion: v1
kind: Service
{{ include "pv-labeler.metadata" (dict "root" .) }}
spec:
  selector: {{- include "pv-labeler.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.webhook.servicePort }}, targetPort: webhook, protocol: TCP}
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics, protocol: TCP}
