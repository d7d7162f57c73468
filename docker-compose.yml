# Jaeger, Prometheus, Alertmanager and Grafana, on 127.0.0.1 only. docs/stack.md has the profiles and settings.
name: traced-harness

x-server: &server
  restart: unless-stopped
  logging:
    driver: local # rotates, unlike the default

x-health: &health
  interval: 5s
  timeout: 3s
  retries: 5
  start_period: 60s

x-jaeger-url: &jaeger-url ${HARNESS_JAEGER_URL:-http://localhost:${HARNESS_JAEGER_PORT:-16686}}

x-harness: &harness
  build: .
  init: true
  volumes: [journal:/journal]

x-export: &export
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  OTEL_SERVICE_NAME: ${OTEL_SERVICE_NAME:-traced-harness}

x-watchers: &watchers
  jaeger: {condition: service_healthy}
  exporter: {condition: service_healthy}

services:
  jaeger:
    <<: *server
    image: jaegertracing/jaeger:2.20.0
    command: [--config, /etc/jaeger/config.yml, --config, /etc/jaeger/forward.yml]
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
      JAEGER_DATA: /tmp/traces
      HARNESS_VIEWER_TOKEN:
    ports:
      - 127.0.0.1:${HARNESS_JAEGER_PORT:-16686}:16686
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - ./telemetry/jaeger/config.yml:/etc/jaeger/config.yml:ro
      - ./telemetry/jaeger/forward.yml:/etc/jaeger/forward.yml:ro
      - jaeger:/tmp # a new volume takes the mode of the folder that it covers, and Jaeger's user may write to this one
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:13133/status"]

  prometheus:
    <<: *server
    image: prom/prometheus:v3.13.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
      - --web.user-assets=/runbook
      - --web.external-url=http://localhost:${HARNESS_PROMETHEUS_PORT:-9090}
    environment:
      HARNESS_GRAFANA_URL: ${HARNESS_GRAFANA_URL:-http://localhost:${HARNESS_GRAFANA_PORT:-3000}}
      HARNESS_JAEGER_URL: *jaeger-url
      HARNESS_RUNBOOK_URL: ${HARNESS_RUNBOOK_URL:-http://localhost:${HARNESS_PROMETHEUS_PORT:-9090}/user/alerts.md}
      HARNESS_VIEWER_URL: ${HARNESS_VIEWER_URL:-http://127.0.0.1:8400}
      OTEL_SERVICE_NAME: ${OTEL_SERVICE_NAME:-traced-harness}
    links: ["relay:host.docker.internal"]
    ports: ["127.0.0.1:${HARNESS_PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./telemetry/prometheus:/etc/prometheus:ro
      - ./docs:/runbook:ro # without it, only the alerts' runbook link is dead
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *server
    image: prom/alertmanager:v0.34.0
    entrypoint: [/bin/sh, /etc/alertmanager/start.sh, /alertmanager, /bin/alertmanager]
    command: ["--web.external-url=http://localhost:${HARNESS_ALERTMANAGER_PORT:-9093}"]
    environment:
      HARNESS_ALERTS_TO: ${HARNESS_ALERTS_TO:-}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:${HARNESS_ALERTMANAGER_PORT:-9093}:9093"]
    volumes:
      - ./telemetry/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *server
    image: grafana/grafana:13.1.0
    env_file: telemetry/grafana/settings.env
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/health.json
      DASHBOARDS_PATH: /dashboards
      PROMETHEUS_URL: http://prometheus:9090
      HARNESS_JAEGER_URL: *jaeger-url
    ports: ["127.0.0.1:${HARNESS_GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./telemetry/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./dashboards/json:/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

  # On Linux, a container cannot reach the host's 127.0.0.1, where `harness serve` listens. These two carry its ports
  # to Prometheus and Jaeger through socket files, so that the host opens nothing and its firewall plays no part.
  relay:
    <<: *server
    image: alpine/socat:1.8.0.3
    entrypoint: [/bin/sh, -c]
    command:
      - |
        socat TCP-LISTEN:4319,fork,reuseaddr UNIX-CONNECT:/relay/spans &
        exec socat TCP-LISTEN:9464,fork,reuseaddr UNIX-CONNECT:/relay/metrics
    volumes: [relay:/relay]
    depends_on:
      relay-host: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "netstat -ltn | grep -q :9464"]

  relay-host:
    <<: *server
    image: alpine/socat:1.8.0.3
    network_mode: host
    entrypoint: [/bin/sh, -c]
    command:
      # On Docker Desktop this network is a virtual machine's, and only there does the real host have this name.
      - |
        host=127.0.0.1
        getent hosts host.docker.internal >/dev/null && host=host.docker.internal
        socat UNIX-LISTEN:/relay/spans,fork,unlink-early "TCP4:$$host:${HARNESS_OTLP_PORT:-4319}" &
        exec socat UNIX-LISTEN:/relay/metrics,fork,unlink-early "TCP4:$$host:${HARNESS_METRICS_PORT:-9464}"
    volumes: [relay:/relay]
    healthcheck:
      <<: *health
      test: [CMD, test, -S, /relay/metrics]

  # The services from here on are built from this repository, so `harness init` leaves them out.

  # Its port is not published: Prometheus would find it on the host too, and count every run twice.
  exporter:
    <<: [*server, *harness]
    profiles: [agent, demo]
    command: [serve, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    healthcheck: &exporter-health
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/metrics').read()"]

  agent:
    <<: *harness
    profiles: [agent]
    environment: &model
      <<: *export
      HARNESS_MODEL:
      HARNESS_BASE_URL:
      HARNESS_API_KEY:
      OPENAI_API_KEY:
      DEEPSEEK_API_KEY:
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on: *watchers

  traffic:
    <<: *harness
    profiles: [demo]
    entrypoint: [python, examples/traffic.py]
    command: [--seconds, "3600"]
    environment:
      <<: *export
      HARNESS_LOG: "off"
    depends_on: *watchers

  postgres:
    <<: *server
    image: postgres:17.6
    profiles: [fleet]
    environment:
      POSTGRES_USER: harness
      POSTGRES_PASSWORD: ${HARNESS_POSTGRES_PASSWORD:-harness}
    ports: ["127.0.0.1:${HARNESS_POSTGRES_PORT:-5432}:5432"]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, harness]

  # Temporal's development server, which is one process. docs/fleet.md says what a larger fleet needs.
  temporal:
    <<: *server
    image: temporalio/temporal:1.5.1
    profiles: [fleet]
    command: [server, start-dev, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8233"]
    volumes: [temporal:/home/temporal]
    healthcheck:
      <<: *health
      test: [CMD, temporal, operator, cluster, health]

  # Prometheus knows it by the other exporter's name, so start only one of the profiles that have one.
  fleet-exporter:
    <<: [*server, *harness]
    profiles: [fleet]
    command: [serve, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    environment:
      HARNESS_JOURNAL: &fleet-journal postgresql://harness:${HARNESS_POSTGRES_PASSWORD:-harness}@postgres/harness
    networks:
      default: {aliases: [exporter]}
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: *exporter-health

  worker:
    <<: [*server, *harness]
    profiles: [fleet]
    command: [worker, --temporal, "temporal:7233"]
    stop_grace_period: 70s # longer than --drain
    environment:
      <<: *model
      HARNESS_JOURNAL: *fleet-journal
      HARNESS_AGENT:
      HARNESS_TOOLS: ${HARNESS_TOOLS:-examples/shop.py}
      HARNESS_LOG: stderr
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on:
      jaeger: {condition: service_healthy}
      postgres: {condition: service_healthy}
      temporal: {condition: service_healthy}

volumes:
  postgres:
  temporal:
  jaeger:
  prometheus:
  alertmanager:
  grafana:
  relay:
  journal:
