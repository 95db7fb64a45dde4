# Storage with no cloud API: an inventory maps volumes to zones. See docs/providers/static.md.
providers:
  static:
    config:
      # Replace this example. The webhook gets the kinds of volume that an inline inventory names;
      # with `configMap` instead, list them under `volumeSources` and `csiDrivers`.
      inline: |
        version: 1
        region: east
        volumes:
          - nfs: {server: nfs-a.example.com}
            zone: rack-a
          - iscsi: {targetPortal: san-b.example.com}
            zone: rack-b
