# vSphere, with the cloud controller manager's ConfigMap and the Secret that it names.
# Install into kube-system. See docs/providers/vsphere.md.
providers:
  vsphere:
    config:
      configMap: vsphere-cloud-config # or hostPath: /etc/kubernetes/vsphere.conf
      key: vsphere.conf
      mountPath: /etc/cloud
    readSecrets:
      - {name: vsphere-cloud-secret, namespace: kube-system}
