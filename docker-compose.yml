# The API listens beyond its container's loopback, so it starts only with a key:
#   echo "REPUTED_ADMIN_KEYS=$(openssl rand -hex 24)" >> .env && docker compose up
name: reputed

x-reputed: &reputed
  build: .
  env_file: [{path: .env, required: false}]
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready')"]
    interval: 10s
    timeout: 8s
    start_period: 2m

# These come before any REPUTED_* setting in .env.
x-settings: &settings
  REPUTED_KAFKA: ${REPUTED_KAFKA:-kafka:19092}
  REPUTED_REDIS: ${REPUTED_REDIS:-redis://redis:6379}
  REPUTED_HTTP_HOST: 0.0.0.0
  REPUTED_HTTP_PORT: "8000"

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INNER://kafka:19092,OUTER://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INNER://kafka:19092,OUTER://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INNER:PLAINTEXT,OUTER:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INNER
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_FLUSH_INTERVAL_MS: "1000"
      KAFKA_LOG_FLUSH_SCHEDULER_INTERVAL_MS: "1000"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      start_period: 1m

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s

  worker:
    <<: *reputed
    command: [worker]
    environment: *settings
    volumes: ["state:/state"]
    deploy: {replicas: 2}

  api:
    <<: *reputed
    command: [api]
    ports: ["127.0.0.1:8000:8000"]
    environment: *settings

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./deploy/grafana:/etc/grafana/provisioning:ro", "grafana:/var/lib/grafana"]
    environment:
      # Anyone on this machine may look, and there is no default password to guess.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  redis:
  state:
  prometheus:
  grafana:
