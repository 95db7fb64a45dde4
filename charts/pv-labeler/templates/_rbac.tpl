{{/*
A role and its binding to one ServiceAccount. Takes the dict of pv-labeler.metadata, with rules (as
YAML) and optionally serviceAccount. It is a ClusterRole if clusterScoped.
*/}}
{{- define "pv-labeler.grant" -}}
{{- $kind := .clusterScoped | empty | ternary "Role" "ClusterRole" }}
{{- $metadata := include "pv-labeler.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (fromYaml $metadata).metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .serviceAccount | default (include "pv-labeler.serviceAccount" .root) | quote }}
    namespace: {{ include "pv-labeler.namespace" .root | quote }}
{{- end }}
