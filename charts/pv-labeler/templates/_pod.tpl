{{/* The settings that the server's, the test's and the uninstall hook's pods share. */}}
{{- define "pv-labeler.podSettings" -}}
{{- $settings := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "hostNetwork" "dnsConfig" -}}
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
enableServiceLinks: false
dnsPolicy: {{ .Values.dnsPolicy | default (.Values.hostNetwork | ternary "ClusterFirstWithHostNet" "ClusterFirst") }}
{{- range $key, $value := $settings }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "pv-labeler.containerSettings" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "pv-labeler.image" -}}
{{- with .Values.image }}
{{- $version := .digest | empty | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest) }}
{{- print .repository $version | quote }}
{{- end }}
{{- end }}

{{/* The rest is what a container needs to load the providers and reach the cloud. */}}

{{- define "pv-labeler.providerArgs" -}}
{{- range $name, $provider := include "pv-labeler.providers" . | fromYaml }}
- --cloud-provider={{ $name }}
{{- with $provider.configFile }}
- {{ print "--cloud-config=" $name "=" . | quote }}
{{- end }}
{{- if $provider.plugin }}
- --provider-dir=/plugins/{{ $name }}
{{- end }}
{{- end }}
{{- end }}

{{- define "pv-labeler.environment" -}}
{{- with .Values.envFrom -}}
envFrom: {{- toYaml . | nindent 2 }}
{{ end -}}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  {{- with .Values.proxy }}
  {{- with .httpsProxy }}
  - {name: https_proxy, value: {{ quote . }}}
  {{- end }}
  {{- with .httpProxy }}
  - {name: http_proxy, value: {{ quote . }}}
  {{- end }}
  {{- if or .httpsProxy .httpProxy }}
  - {name: no_proxy, value: {{ prepend .noProxy "$(KUBERNETES_SERVICE_HOST)" | join "," | quote }}}
  {{- end }}
  {{- end }}
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "pv-labeler.providerMounts" -}}
{{- range $name, $provider := include "pv-labeler.providers" . | fromYaml }}
{{- with $provider.configMount }}
- {name: config-{{ $name }}, mountPath: {{ quote . }}, readOnly: true}
{{- end }}
{{- if $provider.plugin }}
- {name: plugin-{{ $name }}, mountPath: /plugins/{{ $name }}, readOnly: true}
{{- end }}
{{- end }}
{{- if .Values.trustedCA.configMap }}
- {name: trusted-ca, mountPath: /etc/ssl/certs, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "pv-labeler.providerVolumes" -}}
{{- range $name, $provider := include "pv-labeler.providers" . | fromYaml }}
{{- with $provider.configVolume }}
- name: config-{{ $name }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $provider.plugin }}
- name: plugin-{{ $name }}
  {{- .volume | default (dict "emptyDir" dict) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.trustedCA }}
{{- if .configMap }}
- name: trusted-ca
  configMap:
    name: {{ quote .configMap }}
    items: [{key: {{ quote .key }}, path: ca-certificates.crt}]
{{- end }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "pv-labeler.pluginCopiers" -}}
{{- range $name, $provider := include "pv-labeler.providers" . | fromYaml }}
{{- $plugin := $provider.plugin | default dict }}
{{- if $plugin.image }}
- name: plugin-{{ $name }}
  image: {{ quote $plugin.image }}
  command: [cp, {{ $plugin.path | default (print "/" $name ".so") | quote }}, /plugins/{{ $name }}/{{ $name }}.so]
  volumeMounts: [{name: plugin-{{ $name }}, mountPath: /plugins/{{ $name }}}]
  {{- include "pv-labeler.containerSettings" $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
