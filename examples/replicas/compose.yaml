# Three replicas behind HAProxy. docs/replicas.md describes the variables and the commands.
name: headgate

x-replica: &replica
  build: ../..
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    HEADGATE_DATABASE_URL: postgres://headgate:${POSTGRES_PASSWORD:?}@postgres/headgate
    HEADGATE_SECRET: ${HEADGATE_SECRET:?}
    HEADGATE_ADMIN_TOKEN: ${HEADGATE_ADMIN_TOKEN:?}
    HEADGATE_PUBLIC_URL: ${HEADGATE_PUBLIC_URL:-http://127.0.0.1:4290}
    HEADGATE_TRUST_PROXY: "true"
    HEADGATE_SHUTDOWN_GRACE_MS: "300000"
  # The grace period, plus the time to write the last records.
  stop_grace_period: 330s

services:
  replica-1: *replica
  replica-2: *replica
  replica-3: *replica

  haproxy:
    image: haproxy:lts
    restart: unless-stopped
    ports: ["127.0.0.1:4290:4290"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    environment:
      BIND_ADDRESS: ":4290"
      REPLICA_1: replica-1:4290
      REPLICA_2: replica-2:4290
      REPLICA_3: replica-3:4290

  postgres:
    image: postgres:18
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql"]
    environment:
      POSTGRES_USER: headgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "headgate"]
      interval: 2s
      retries: 30

volumes:
  postgres:
