# IBM MQ in, Db2 out, on IBM's developer images. docs/operating/deploy.md says how to run it.
name: bucketgate-mq-db2

services:
  gateway:
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: bucketgate-ibm}
    platform: linux/amd64
    environment:
      BUCKETGATE_BUCKET_SIZE: ${BUCKETGATE_BUCKET_SIZE:-20000}
      BUCKETGATE_DATABASE_URL: &db2 db2://db2inst1:${DB2_PASSWORD:?choose a password of letters and digits}@db2:50000/WAREHSE
      BUCKETGATE_MQ_QUEUE_MANAGER: QM1
      BUCKETGATE_MQ_CONNECTION_NAME: mq(1414)
      BUCKETGATE_MQ_CHANNEL: DEV.APP.SVRCONN
      BUCKETGATE_MQ_USER: app
      BUCKETGATE_MQ_PASSWORD: &mq-password ${MQ_PASSWORD:?choose a password of 8 or more letters and digits}
      BUCKETGATE_HTTP_ADDR: 0.0.0.0:8080
    volumes: [./feeds:/feeds:ro]
    ports: [127.0.0.1:8080:8080]
    depends_on: &servers
      mq: {condition: service_healthy}
      db2: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 1m
    cap_drop: [ALL]

  mq:
    image: icr.io/ibm-messaging/mq:9.4.5.0-r2
    platform: linux/amd64
    environment:
      LICENSE: &license ${IBM_LICENSE:?set it to accept if you accept the licences of the MQ and Db2 images}
      MQ_QMGR_NAME: QM1
    secrets: [mqAppPassword]
    volumes:
      - mq:/mnt/mqm
      - ./queues.mqsc:/etc/mqm/20-bucketgate.mqsc:ro
    ports: ["127.0.0.1:${MQ_PORT-1414}:1414"]
    healthcheck:
      test: [CMD, chkmqready]
      interval: 5s
      retries: 60
    restart: unless-stopped

  db2:
    image: icr.io/db2_community/db2:11.5.9.0  # the oldest release that we support
    platform: linux/amd64
    privileged: true  # IBM's image requires it
    environment:
      LICENSE: *license
      DB2INST1_PASSWORD: ${DB2_PASSWORD:?choose a password of letters and digits}
      DBNAME: WAREHSE
      ARCHIVE_LOGS: "false"
      AUTOCONFIG: "false"
    volumes:
      - db2:/database
      - ./threshold.sql:/threshold.sql:ro
    ports: ["127.0.0.1:${DB2_PORT-50000}:50000"]
    healthcheck:
      test: [CMD, su, "-", db2inst1, -c, db2 connect to WAREHSE]
      interval: 20s
      timeout: 1m
      start_period: 20m
    restart: unless-stopped

  # scripts/test-ibm runs this service.
  test:
    profiles: [test]
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: build-ibm}
    platform: linux/amd64
    entrypoint: [go, test, -count=1, -timeout=1h]
    environment:
      BUCKETGATE_TEST_DB2_URL: *db2
      BUCKETGATE_TEST_MQ_QUEUE_MANAGER: QM1
      BUCKETGATE_TEST_MQ_CONNECTION_NAME: mq(1414)
      BUCKETGATE_TEST_MQ_CHANNEL: DEV.APP.SVRCONN
      BUCKETGATE_TEST_MQ_USER: app
      BUCKETGATE_TEST_MQ_PASSWORD: *mq-password
      BUCKETGATE_TEST_MQ_QUEUE: DEV.QUEUE.1
    depends_on: *servers

secrets:
  mqAppPassword: {environment: MQ_PASSWORD}

volumes:
  mq:
  db2:
