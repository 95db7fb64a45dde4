{{- with include "pv-labeler.inlineConfigs" . | fromYaml }}
apiVersion: v1
kind: Secret
{{ include "pv-labeler.metadata" (dict "root" $ "suffix" "-config") }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
