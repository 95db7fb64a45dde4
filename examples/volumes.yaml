# Neither of these says where its storage is, so their pods could be scheduled anywhere.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: reports
spec:
  capacity:
    storage: 100Gi # comments and layout survive labelling
  accessModes: [ReadWriteMany]
  nfs:
    server: nfs-a.example.com
    path: /exports/reports
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: ledger
spec:
  capacity:
    storage: 20Gi
  accessModes: [ReadWriteOnce]
  csi:
    driver: san.example.com
    volumeHandle: mirrored-0017
