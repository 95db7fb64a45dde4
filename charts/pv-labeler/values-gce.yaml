# Google Persistent Disk. docs/providers/gce.md lists the permissions.
providers:
  gce:
    # The metadata server gives the project and zone. To use the cloud controller manager's file:
    config: {} # {secret: cloud-config, key: gce.conf} or {hostPath: /etc/gce.conf}

webhook:
  port: 10250 # a private GKE cluster's firewall lets the API server reach only this and 443

# Workload Identity:
# serviceAccount:
#   annotations:
#     iam.gke.io/gcp-service-account: pv-labeler@PROJECT.iam.gserviceaccount.com
