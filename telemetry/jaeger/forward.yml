# Beside config.yml, in Compose: Jaeger passes each span on to `harness serve --otlp-port`, so one endpoint feeds both.
exporters:
  otlphttp:
    endpoint: http://relay:4319
    headers:
      Host: localhost # the receiver answers to no other name
      Authorization: Bearer ${env:HARNESS_VIEWER_TOKEN:-none}
    retry_on_failure:
      max_elapsed_time: 2m

service:
  pipelines:
    traces/harness:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlphttp]
