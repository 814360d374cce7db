# An application's PostgreSQL table in, cycle times and an alert out. docs/operating/deploy.md says how to run it.
name: bucketgate-table-postgres

x-gateway: &gateway
  build: {context: ../.., dockerfile: deploy/Dockerfile, target: bucketgate}
  environment:
    ORDERS_DATABASE_URL: postgres://shop:${SHOP_PASSWORD:?choose a password of letters and digits}@shop:5432/shop
    BUCKETGATE_BUCKET_SIZE: ${BUCKETGATE_BUCKET_SIZE:-20000}
    BUCKETGATE_DATABASE_URL: postgres://bucketgate:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres:5432/warehouse
    BUCKETGATE_NOTIFY_URL: ${BUCKETGATE_NOTIFY_URL:-}
    BUCKETGATE_HTTP_ADDR: 0.0.0.0:8080
  volumes: [./feeds:/feeds:ro]
  cap_drop: [ALL]

services:
  triggers:
    <<: *gateway
    command: [capture, install, orders]
    depends_on:
      shop: {condition: service_healthy}

  gateway:
    <<: *gateway
    ports: [127.0.0.1:8080:8080]
    depends_on:
      triggers: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 1m

  shop:
    image: postgres:17
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${SHOP_PASSWORD:?choose a password of letters and digits}
    volumes: [shop:/var/lib/postgresql/data, ./application.sql:/docker-entrypoint-initdb.d/application.sql:ro]
    healthcheck:
      # Check over TCP, because the temporary server that initializes the database listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, shop]
      interval: 2s
      retries: 60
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
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, bucketgate, -d, warehouse]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  shop:
  postgres:
