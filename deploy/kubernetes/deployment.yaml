# Two gateways that share a NATS server and a warehouse. It needs your image, the ConfigMap bucketgate-feeds
# and the Secret bucketgate: see docs/operating/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bucketgate
  labels: {app.kubernetes.io/name: bucketgate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: bucketgate}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bucketgate}
    spec:
      automountServiceAccountToken: false
      # Service links would add BUCKETGATE_* variables, which the gateway would report as unknown settings.
      enableServiceLinks: false
      # A gateway commits its open buckets and exits within nine seconds.
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bucketgate}
      containers:
        - name: gateway
          image: registry.example.com/bucketgate:1.2.3
          args: [run]
          # Exports with a relative path are then written to the persistent volume.
          workingDir: /shared
          env:
            - {name: BUCKETGATE_FEEDS, value: /feeds}
            - {name: BUCKETGATE_DATA_DIR, value: /data}
            - {name: BUCKETGATE_ARCHIVE_DIR, value: /shared/archive}
            - {name: BUCKETGATE_BACKUP_DIR, value: /shared/backups}
            - {name: BUCKETGATE_HTTP_ADDR, value: "0.0.0.0:8080"}
            - {name: BUCKETGATE_HTTP_TOKEN_FILE, value: /secrets/http-token}
            - {name: BUCKETGATE_DATABASE_URL_FILE, value: /secrets/database-url}
            - {name: BUCKETGATE_NATS_URL_FILE, value: /secrets/nats-url}
          ports:
            - {name: http, containerPort: 8080}
          # /healthz asks neither the database nor the queue, so an outage restarts nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # The gateway reads its memory limit, and fits its buckets to it.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: feeds, mountPath: /feeds, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: shared, mountPath: /shared}
            - {name: scratch, mountPath: /data}
      volumes:
        - name: feeds
          configMap: {name: bucketgate-feeds}
        - name: secrets
          secret:
            secretName: bucketgate
            defaultMode: 0440
            items:
              - {key: http-token, path: http-token}
              - {key: database-url, path: database-url}
              - {key: nats-url, path: nats-url}
        - name: shared
          persistentVolumeClaim: {claimName: bucketgate}
        - name: scratch
          emptyDir: {}
