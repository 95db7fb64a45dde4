# OpenStack Cinder, with the cloud controller manager's Secret. Install into kube-system.
# See docs/providers/openstack.md.
providers:
  openstack:
    config:
      secret: cloud-config # or hostPath: /etc/kubernetes/cloud.conf
      key: cloud.conf
      mountPath: /etc/config # as in its pod, so a ca-file in the same Secret is found

# When Cinder's zones are not the nodes' zones:
# zoneMap:
#   nova: [hall-1, hall-2]
