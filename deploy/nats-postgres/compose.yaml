# NATS JetStream in, PostgreSQL out. docs/operating/deploy.md says how to run it.
name: bucketgate-nats-postgres

services:
  gateway:
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: bucketgate}
    environment:
      BUCKETGATE_BUCKET_SIZE: ${BUCKETGATE_BUCKET_SIZE:-20000}
      BUCKETGATE_DATABASE_URL: postgres://bucketgate:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres:5432/warehouse
      BUCKETGATE_NATS_URL: nats://nats:4222
      BUCKETGATE_NATS_TOKEN: ${NATS_TOKEN:?choose a token of letters and digits}
      BUCKETGATE_HTTP_ADDR: 0.0.0.0:8080
    volumes: [./feeds:/feeds:ro]
    ports: [127.0.0.1:8080:8080]
    depends_on:
      nats: {condition: service_started}
      postgres: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 1m
    cap_drop: [ALL]

  nats:
    image: nats:2
    command: [--jetstream, --store_dir, /data, --auth, "${NATS_TOKEN:?choose a token of letters and digits}"]
    volumes: [nats:/data]
    ports: [127.0.0.1:4222:4222]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_DB: warehouse
      POSTGRES_USER: bucketgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes: [postgres:/var/lib/postgresql/data]
    ports: [127.0.0.1:5432:5432]
    healthcheck:
      # Check over TCP, because the temporary server that initializes the database listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, bucketgate, -d, warehouse]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  nats:
  postgres:
