# A trial on one machine: every port is published on loopback only, and the passwords are no secret.
name: stockhold

x-stockhold: &stockhold
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]

services:
  mysql:
    image: mysql:8.4
    command: [--innodb-buffer-pool-size=1G]
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - mysql:/var/lib/mysql
      - ./accounts.sql:/docker-entrypoint-initdb.d/1-accounts.sql:ro
      - ../mysql/grants.sql:/docker-entrypoint-initdb.d/2-grants.sql:ro
    healthcheck:
      # Over TCP, which the server that runs the scripts above does not offer.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 2s
      retries: 60

  migrate:
    <<: *stockhold
    command: [migrate]
    environment:
      DATABASE_URL: mysql://stockhold_migrator:trial@mysql/stockhold?ssl-mode=required
    depends_on:
      mysql: {condition: service_healthy}

  stockhold:
    <<: *stockhold
    environment:
      DATABASE_URL: mysql://stockhold_server:trial@mysql/stockhold?ssl-mode=required
      # No TLS and no tokens: whoever reaches the port may make any call.
      STOCKHOLD_BEHIND_MESH: "true"
      STOCKHOLD_METRICS_LISTEN: 0.0.0.0:9464
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
      OTEL_METRICS_EXPORTER: none
      OTEL_TRACES_SAMPLER: parentbased_traceidratio
      OTEL_TRACES_SAMPLER_ARG: "0.01"
    ports: ["127.0.0.1:50051:50051"]
    stop_grace_period: 20s
    restart: unless-stopped
    depends_on:
      migrate: {condition: service_completed_successfully}

  collector:
    image: otel/opentelemetry-collector:0.120.0
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ../monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/stockhold.json
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/stockhold.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/stockhold.yaml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/stockhold.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  mysql:
