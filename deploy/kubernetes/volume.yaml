# The archive, backups and exports. Every gateway writes here, so the storage class must offer ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bucketgate
  labels: {app.kubernetes.io/name: bucketgate}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
