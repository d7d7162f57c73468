global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # External labels are the only way from the environment into an alert's links. The rules hold the defaults.
  # Prometheus 2 expands them with --enable-feature=expand-external-labels.
  external_labels:
    link_grafana: ${HARNESS_GRAFANA_URL}
    link_jaeger: ${HARNESS_JAEGER_URL}
    link_runbook: ${HARNESS_RUNBOOK_URL}
    link_viewer: ${HARNESS_VIEWER_URL}
    link_service: ${OTEL_SERVICE_NAME}

rule_files:
  - rules/*.yml

scrape_configs:
  - job_name: harness
    file_sd_configs:
      - files: [targets/exporter.yml]

alerting:
  alert_relabel_configs:
    - action: labeldrop
      regex: link_.*
  alertmanagers:
    - file_sd_configs:
        - files: [targets/alertmanager.yml]
