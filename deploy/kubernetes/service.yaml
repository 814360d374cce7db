# The status page, the JSON routes and /metrics.
apiVersion: v1
kind: Service
metadata:
  name: bucketgate
  labels: {app.kubernetes.io/name: bucketgate}
spec:
  selector: {app.kubernetes.io/name: bucketgate}
  # In an outage no gateway is ready, and that is when the page is needed.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
