apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bucketgate
  labels: {app.kubernetes.io/name: bucketgate}
spec:
  maxUnavailable: 1
  # Otherwise an outage of the database would keep nodes from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: bucketgate}
