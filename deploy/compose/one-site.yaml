# One site on Postgres, with Prometheus and Grafana. See docs/operations/compose.md.
name: ai-memory

services:
  ai-memory:
    extends: {file: common.yaml, service: daemon}
    environment:
      AI_MEMORY_STORE_URL_FILE: /run/secrets/store-url
    secrets: [operator-token, site-key, store-url]
    volumes: ["index:/var/lib/ai-memory"]
    ports: ["127.0.0.1:9077:9077"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    extends: {file: common.yaml, service: confined}
    image: postgres:17
    # Started as root, it would need capabilities to change user, and would lose the secrets' group.
    user: postgres
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres-password
    secrets: [postgres-password, database-password]
    tmpfs: ["/var/run/postgresql:mode=1777"]
    shm_size: 256m
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./postgres.sql:/docker-entrypoint-initdb.d/ai-memory.sql:ro
    healthcheck:
      # Over TCP, which stays closed until postgres.sql has run.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]
      interval: 5s
      start_period: 1m

  prometheus:
    extends: {file: common.yaml, service: confined}
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../../helm/ai-memory/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    extends: {file: common.yaml, service: confined}
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ai-memory.json
    secrets: [grafana-password]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/ai-memory.yaml:ro
      - ../../helm/ai-memory/files/dashboard.json:/etc/grafana/dashboards/ai-memory.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  index:
  postgres:
  prometheus:
  grafana:

secrets:
  operator-token: {file: secrets/operator-token}
  site-key: {file: secrets/site-key}
  store-url: {file: secrets/store-url}
  postgres-password: {file: secrets/postgres-password}
  database-password: {file: secrets/database-password}
  grafana-password: {file: secrets/grafana-password}
