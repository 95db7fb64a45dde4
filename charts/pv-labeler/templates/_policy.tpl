{{/* The binding that enforces a policy. Takes (list $ SUFFIX). */}}
{{- define "pv-labeler.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "pv-labeler.metadata" (dict "root" (first .) "suffix" (last .) "clusterScoped" true) }}
spec:
  policyName: {{ include "pv-labeler.fullname" (first .) }}{{ last . }}
  validationActions: [Deny]
{{- end }}

{{/* CEL: two objects are equal but for one field. Takes (list NEW OLD FIELD). */}}
{{- define "pv-labeler.equalExcept" -}}
{{- $new := print "dyn(" (index . 0) ")" }}
{{- $old := print "dyn(" (index . 1) ")" }}
{{- $field := index . 2 | squote -}}
{{ $new }}.all(k, k == {{ $field }} || (k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k])) && {{ $old }}.all(k, k == {{ $field }} || k in {{ $new }})
{{- end }}
