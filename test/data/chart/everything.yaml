# Turns on every template and flag that needs no CustomResourceDefinition.
image: {repository: registry.example.com/pv-labeler, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: registry}]
providers:
  aws: {config: {inline: "[Global]\nRegion = eu-west-1\n"}}
  vsphere:
    config: {configMap: vsphere}
    readSecrets: [{name: vcenter, namespace: kube-system}]
  copied: {plugin: {image: registry.example.com/copied:1}, csiDrivers: [copied.example.com]}
  mounted: {plugin: {volume: {configMap: {name: plugin}}}, volumeSources: [fc]}
zoneMap: {nova: [hall-1, hall-2], cinder: hall-3}
resync: 1h30m
dryRun: true
hold: {timeout: 10m}
impliedStorageClass: {name: legacy, create: true, provisioner: ebs.csi.aws.com, parameters: {type: gp3}}
webhook:
  objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
  matchConditions: [{name: not-a-node, expression: "!('system:nodes' in request.userInfo.groups)"}]
tls: {validity: 720h, clientCA: {configMap: client-ca}}
trustedCA: {configMap: roots}
proxy: {httpsProxy: "http://proxy.example.com:3128", noProxy: [.internal]}
metrics: {dashboard: {enabled: true}}
serviceAccount: {name: labeler, annotations: {example.com/role: reader}}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  egress: [{ports: [{port: 443}]}]
strategy: {type: Recreate}
dnsConfig: {options: [{name: ndots, value: "1"}]}
commonLabels: {team: storage}
podLabels: {tier: "1"}
podAnnotations: {example.com/note: "true"}
extraArgs: [--workers=8]
env: [{name: AWS_REGION, value: eu-west-1}]
envFrom: [{secretRef: {name: keys}}]
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra"}}
