{{- define "pv-labeler.webhookSettings" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ .Values.webhook.failurePolicy }}
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "pv-labeler.fullname" . | quote }}
    namespace: {{ include "pv-labeler.namespace" . | quote }}
    port: {{ .Values.webhook.servicePort }}
    path: /admit
  {{- if eq .Values.tls.mode "secret" }}
  {{- with .Values.tls.caBundle }}
  caBundle: {{ b64enc . }}
  {{- else }}
  {{- if not $.Values.webhook.annotations }}
  {{- fail "tls.caBundle is needed when tls.mode is secret, unless webhook.annotations has it injected" }}
  {{- end }}
  {{- end }}
  {{- end }}
{{- end }}

{{- $hasConditions := include "pv-labeler.since" (list . "1.28") }}
{{- $annotations := deepCopy .Values.webhook.annotations }}
{{- if eq .Values.tls.mode "cert-manager" }}
{{- $certificate := print (include "pv-labeler.namespace" .) "/" (include "pv-labeler.fullname" .) }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" $certificate }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "pv-labeler.metadata" (dict "root" . "clusterScoped" true "annotations" $annotations) }}
webhooks:
  - name: volumes.pv-labeler.admission
    {{- include "pv-labeler.webhookSettings" . | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumes]
        operations: [CREATE, UPDATE]
        scope: Cluster
    {{- with .Values.webhook.objectSelector }}
    objectSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- if $hasConditions }}
    matchConditions:
      - name: ours-or-held
        expression: >-
          {{ include "pv-labeler.isOurs" . }} ||
          (request.operation == 'UPDATE' && {{ include "pv-labeler.wasHeld" . }})
      - name: new-or-held-or-affinity-changed
        expression: >-
          request.operation == 'CREATE' ||
          ({{ include "pv-labeler.wasHeld" . }}) ||
          (has(oldObject.spec.nodeAffinity) && (!has(object.spec.nodeAffinity) ||
          object.spec.nodeAffinity != oldObject.spec.nodeAffinity))
      {{- with .Values.webhook.matchConditions }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- end }}
  {{- if .Values.impliedStorageClass.name }}
  - name: claims.pv-labeler.admission
    {{- include "pv-labeler.webhookSettings" . | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumeclaims]
        operations: [CREATE]
        scope: Namespaced
    {{- if $hasConditions }}
    matchConditions:
      - name: has-alpha-class
        expression: >-
          has(object.metadata.annotations) &&
          'volume.alpha.kubernetes.io/storage-class' in object.metadata.annotations
    {{- end }}
  {{- end }}
