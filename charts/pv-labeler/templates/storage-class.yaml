{{- with .Values.impliedStorageClass }}
{{- if .create }}
{{- $clouds := include "pv-labeler.clouds" $ | fromYaml }}
{{- $drivers := list }}
{{- range $name, $_ := include "pv-labeler.providers" $ | fromYaml }}
  {{- with get $clouds $name }}{{ $drivers = append $drivers (first .csiDrivers) }}{{ end }}
{{- end }}
{{- $name := required "impliedStorageClass.create needs impliedStorageClass.name" .name }}
{{- $provisioner := .provisioner | default (eq (len $drivers) 1 | ternary (first $drivers) "") }}
apiVersion: storage.k8s.io/v1
kind: StorageClass
{{ include "pv-labeler.metadata" (dict "root" $ "name" $name "clusterScoped" true) }}
provisioner: {{ required "impliedStorageClass.provisioner is needed unless `providers` has exactly one cloud" $provisioner }}
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
{{- with .parameters }}
parameters: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
