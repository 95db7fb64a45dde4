{{- $fullname := include "pv-labeler.fullname" . }}
{{- $selector := include "pv-labeler.selector" . | fromYaml }}
{{- $selfManaged := eq .Values.tls.mode "self-managed" }}
{{- $clientCA := .Values.tls.clientCA -}}
apiVersion: apps/v1
kind: Deployment
{{ include "pv-labeler.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- eq .Values.strategy.type "Recreate" | ternary (pick .Values.strategy "type") .Values.strategy | toYaml | nindent 4 }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "pv-labeler.labels" (list . (merge (dict) $selector .Values.podLabels)) | nindent 8 }}
      annotations:
        checksum/config: {{ include "pv-labeler.inlineConfigs" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "pv-labeler.serviceAccount" . }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds .Values.webhook.timeoutSeconds 20 }}
      {{- include "pv-labeler.podSettings" . | nindent 6 }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ hasKey . "labelSelector" | ternary . (merge (dict "labelSelector" (dict "matchLabels" $selector)) .) | toJson }}
        {{- end }}
      {{- end }}
      {{- with include "pv-labeler.pluginCopiers" . | trim }}
      initContainers: {{- nindent 8 . }}
      {{- end }}
      containers:
        - name: pv-labeler
          image: {{ include "pv-labeler.image" . }}
          args:
            - serve
            {{- with include "pv-labeler.providerArgs" . | trim }}{{ nindent 12 . }}{{ end }}
            - --webhook-address=:{{ .Values.webhook.port }}
            - --metrics-address=:{{ .Values.metrics.port }}
            - --leader-elect
            - --leader-elect-lease={{ $fullname }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            {{- if $selfManaged }}
            - --tls-secret={{ include "pv-labeler.tlsSecret" . }}
            - --tls-dns-name={{ include "pv-labeler.serviceHost" . }}
            - --webhook-configuration={{ $fullname }}
            {{- with .Values.tls.validity }}
            - --tls-validity={{ . }}
            {{- end }}
            {{- else }}
            - --tls-cert-file=/run/pv-labeler/tls/tls.crt
            - --tls-private-key-file=/run/pv-labeler/tls/tls.key
            {{- end }}
            {{- if $clientCA.configMap }}
            - --tls-client-ca-file=/run/pv-labeler/client-ca/{{ $clientCA.key }}
            {{- end }}
            - --on-failure={{ .Values.onFailure }}
            - --on-conflict={{ .Values.onConflict }}
            - --pin={{ .Values.pin }}
            - --pod-events={{ .Values.podEvents }}
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            {{- range $from, $to := .Values.zoneMap }}
            - {{ print "--zone-map=" $from "=" (join "," $to) | quote }}
            {{- end }}
            {{- with .Values.hold.timeout }}
            - --hold-timeout={{ . }}
            {{- end }}
            {{- with .Values.resync }}
            - --resync={{ . }}
            {{- end }}
            {{- with .Values.impliedStorageClass.name }}
            - --implied-storage-class={{ . }}
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "pv-labeler.environment" . | nindent 10 }}
          ports:
            - {name: webhook, containerPort: {{ .Values.webhook.port }}, protocol: TCP}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- include "pv-labeler.containerSettings" . | nindent 10 }}
          volumeMounts:
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /run/pv-labeler/tls, readOnly: true}
            {{- end }}
            {{- if $clientCA.configMap }}
            - {name: client-ca, mountPath: /run/pv-labeler/client-ca, readOnly: true}
            {{- end }}
            {{- with include "pv-labeler.providerMounts" . | trim }}{{ nindent 12 . }}{{ end }}
      volumes:
        {{- if not $selfManaged }}
        - {name: tls, secret: {secretName: {{ include "pv-labeler.tlsSecret" . | quote }}}}
        {{- end }}
        {{- with $clientCA.configMap }}
        - {name: client-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with include "pv-labeler.providerVolumes" . | trim }}{{ nindent 8 . }}{{ end }}
