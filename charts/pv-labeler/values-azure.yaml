# Azure managed disks, with the cloud controller manager's Secret. Install into kube-system.
# See docs/providers/azure.md.
providers:
  azure:
    config:
      secret: azure-cloud-provider # or hostPath: /etc/kubernetes/azure.json
      key: cloud-config

# Workload identity, as on AKS, which has no such Secret (set `secret` above to ""):
# podLabels:
#   azure.workload.identity/use: "true"
# serviceAccount:
#   annotations:
#     azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
