# Where a small site's storage is, for the static provider:
#   pv-labeler label --cloud-provider static --cloud-config examples/inventory.yaml -f examples/volumes.yaml
version: 1
region: east
volumes:
  - nfs: {server: nfs-a.example.com}
    zone: rack-a
  - csi: {driver: san.example.com, volumeHandle: mirrored-*}
    zones: [rack-b, rack-c]
