# promtool test rules telemetry/prometheus/tests/*.yml
# Samples are a minute apart. In each case shop must fire, and the agents beside it are near misses that must not.
rule_files: [../rules/*.yml]
evaluation_interval: 1m

tests:
  - name: the exporter is down once no address answers, but not for a restart
    interval: 1m
    input_series:
      - {series: 'up{job="harness", instance="host"}', values: 1x4 0 1x4 0x10}
      - {series: 'up{job="harness", instance="container"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 12m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}
    alert_rule_test:
      - eval_time: 13m
        alertname: HarnessExporterDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: None of 2 exporter addresses has answered for 2 minutes, so no other alert can be trusted.
              description: &start Start harness serve --metrics-port 9464. If it is running, harness doctor says what to fix.
              dashboard_url: http://localhost:3000/d/harness-health
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h
              runbook_url: http://localhost:9090/user/alerts.md#harnessexporterdown

  - name: so it is when nothing is scraped at all; and the links follow their settings
    interval: 1m
    external_labels:
      link_grafana: https://grafana.example
      link_jaeger: https://jaeger.example
      link_runbook: https://wiki.example/alerts
      link_service: my shop
    alert_rule_test:
      - eval_time: 3m
        alertname: HarnessExporterDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: None of 0 exporter addresses has answered for 2 minutes, so no other alert can be trusted.
              description: *start
              dashboard_url: https://grafana.example/d/harness-health
              traces_url: https://jaeger.example/search?service=my+shop&lookback=1h
              runbook_url: https://wiki.example/alerts#harnessexporterdown

  - name: steady traffic that stops is silence; a finished batch, a replaced variant and a trickle are not
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+1x149 150x35
      - series: harness_tasks_total{agent="batch", variant="new", origin="live", outcome="success"}
        values: 0+50x19 1000x165
      - series: harness_tasks_total{agent="replaced", variant="old", origin="live", outcome="success"}
        values: 0+1x149 150x35
      - series: harness_tasks_total{agent="replaced", variant="new", origin="live", outcome="success"}
        values: 0x149 0+1x35
      - series: harness_tasks_total{agent="trickle", variant="new", origin="live", outcome="success"}
        values: 0+0.1x149 15x35
    alert_rule_test:
      - {eval_time: 175m, alertname: HarnessSilent, exp_alerts: []}
      - eval_time: 185m
        alertname: HarnessSilent
        exp_alerts:
          - exp_labels: &shop {agent: shop, variant: new, severity: warning}
            exp_annotations:
              summary: shop (new) has ended no task for 30 minutes, after 150 in the last 6 hours.
              description: Check that whatever gives the agent its tasks is running, and writes to the exporter's journal.
              dashboard_url: &health http://localhost:3000/d/harness-health?var-agent=shop&var-variant=new
              traces_url: &tasks http://localhost:16686/search?service=traced-harness&lookback=6h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnesssilent

  - name: runs that end no step are stalled; slow ones and an idle agent are not
    interval: 1m
    input_series:
      - {series: 'harness_tasks_in_flight{agent="shop", variant="new", origin="live"}', values: 3x30}
      - {series: 'harness_steps_total{agent="shop", variant="new", origin="live"}', values: 7x30}
      - {series: 'harness_tasks_in_flight{agent="slow", variant="new", origin="live"}', values: 3x30}
      - {series: 'harness_steps_total{agent="slow", variant="new", origin="live"}', values: 0x9 1x9 2x10}
      - {series: 'harness_tasks_in_flight{agent="idle", variant="new", origin="live"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: HarnessRunsStalled, exp_alerts: []}
      - eval_time: 30m
        alertname: HarnessRunsStalled
        exp_alerts:
          - exp_labels: *shop
            exp_annotations:
              summary: shop (new) has 3 runs under way, and none has ended a step for 15 minutes.
              description: Find a running task with harness runs. Its last event in harness show is where it waits.
              dashboard_url: *health
              traces_url: *tasks
              runbook_url: http://localhost:9090/user/alerts.md#harnessrunsstalled

  - name: a tool fails when most calls crash or time out; refusals, a minority, a few and experiments do not count
    interval: 1m
    input_series:
      - series: harness_tool_calls_total{agent="shop", variant="new", origin="live", tool="price", status="error"}
        values: 0+2x20
      - series: harness_tool_calls_total{agent="shop", variant="new", origin="live", tool="price", status="timeout"}
        values: 0+1x20
      - series: harness_tool_calls_total{agent="shop", variant="new", origin="live", tool="price", status="ok"}
        values: 0+1x20
      - series: harness_tool_calls_total{agent="shop", variant="new", origin="live", tool="price", status="refused"}
        values: 0+9x20
      - series: harness_tool_calls_total{agent="strict", variant="new", origin="live", tool="price", status="refused"}
        values: 0+9x20
      - series: harness_tool_calls_total{agent="flaky", variant="new", origin="live", tool="price", status="error"}
        values: 0+2x20
      - series: harness_tool_calls_total{agent="flaky", variant="new", origin="live", tool="price", status="ok"}
        values: 0+3x20
      - series: harness_tool_calls_total{agent="few", variant="new", origin="live", tool="price", status="error"}
        values: 0x9 4x10
      - series: harness_tool_calls_total{agent="trial", variant="new", origin="experiment", tool="price", status="error"}
        values: 0+9x20
    alert_rule_test:
      - eval_time: 20m
        alertname: HarnessToolFailing
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning, tool: price}
            exp_annotations:
              summary: The tool price of shop (new) failed 45 times in the last 15 minutes, 75% of its calls.
              description: Open a failed call's span. Its gen_ai._cause says what went wrong.
              dashboard_url: &failures http://localhost:3000/d/harness-failures?var-agent=shop&var-variant=new
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&tags=%7B%22gen_ai.tool.name%22%3A%22price%22%2C%22error%22%3A%22true%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnesstoolfailing

  - name: retries are a storm when they are many for the steps, even if no step ends
    interval: 1m
    input_series:
      - series: harness_retries_total{agent="shop", variant="new", origin="live", target="model", cause="rate_limit"}
        values: 0+4x20
      - {series: 'harness_steps_total{agent="shop", variant="new", origin="live"}', values: 0x20}
      - series: harness_retries_total{agent="busy", variant="new", origin="live", target="model", cause="server"}
        values: 0+4x20
      - {series: 'harness_steps_total{agent="busy", variant="new", origin="live"}', values: 0+10x20}
      - series: harness_retries_total{agent="few", variant="new", origin="live", target="tool", cause="error"}
        values: 0+1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: HarnessRetryStorm
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning, target: model}
            exp_annotations:
              summary: shop (new) retried model calls 60 times in the last 15 minutes, more than once for every two steps.
              description: See the retries' cause on the dashboard. For rate_limit, run fewer tasks at once.
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&operation=retry&tags=%7B%22harness.target%22%3A%22model%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessretrystorm

  - name: overflows fire when they are many for the tasks
    interval: 1m
    input_series:
      - series: harness_context_overflows_total{agent="shop", variant="new", origin="live", noticed_by="error"}
        values: 0+1x35
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+5x35
      - series: harness_context_overflows_total{agent="busy", variant="new", origin="live", noticed_by="error"}
        values: 0+1x35
      - series: harness_tasks_total{agent="busy", variant="new", origin="live", outcome="success"}
        values: 0+25x35
      - series: harness_context_overflows_total{agent="few", variant="new", origin="live", noticed_by="usage"}
        values: 0x19 4x15
    alert_rule_test:
      - eval_time: 35m
        alertname: HarnessContextOverflows
        exp_alerts:
          - exp_labels: *shop
            exp_annotations:
              summary: shop (new) overflowed the model's context 30 times in the last 30 minutes, more than once for every 20 tasks.
              description: Compare harness.window on a context.overflow span with the context_window given to the model.
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&operation=context.overflow
              runbook_url: http://localhost:9090/user/alerts.md#harnesscontextoverflows

  - name: a new loss of telemetry fires and resolves, and an old one is silent
    interval: 1m
    input_series:
      - series: harness_telemetry_lost_total{agent="shop", variant="new", origin="live", sink="spans"}
        values: 0x4 12x25
      - series: harness_telemetry_lost_total{agent="old", variant="new", origin="live", sink="spans"}
        values: 500x30
    alert_rule_test:
      - eval_time: 10m
        alertname: HarnessTelemetryLost
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning, sink: spans}
            exp_annotations:
              summary: "shop (new) lost 12 records (sink: spans) in the last 15 minutes."
              description: For spans, check the collector with harness doctor. For the journal or logs, check the disk.
              dashboard_url: *health
              traces_url: *tasks
              runbook_url: http://localhost:9090/user/alerts.md#harnesstelemetrylost
      - {eval_time: 25m, alertname: HarnessTelemetryLost, exp_alerts: []}

  - name: long waits in the queue and takeovers fire, and short waits and a single takeover do not
    interval: 1m
    input_series:
      - series: harness_queue_wait_seconds_sum{agent="shop", variant="new", origin="live"}
        values: 0+300x30
      - series: harness_queue_wait_seconds_count{agent="shop", variant="new", origin="live"}
        values: 0+1x30
      - series: harness_queue_wait_seconds_sum{agent="quick", variant="new", origin="live"}
        values: 0+300x30
      - series: harness_queue_wait_seconds_count{agent="quick", variant="new", origin="live"}
        values: 0+10x30
      - series: harness_takeovers_total{agent="shop", variant="new", origin="live"}
        values: 0x19 8x10
      - series: harness_takeovers_total{agent="quick", variant="new", origin="live"}
        values: 0x19 1x10
    alert_rule_test:
      - eval_time: 30m
        alertname: HarnessQueueSlow
        exp_alerts:
          - exp_labels: *shop
            exp_annotations:
              summary: Tasks of shop (new) waited 300 s on average for a worker in the last 15 minutes.
              description: Start more workers, or raise their --concurrency.
              dashboard_url: *health
              traces_url: *tasks
              runbook_url: http://localhost:9090/user/alerts.md#harnessqueueslow
      - eval_time: 30m
        alertname: HarnessWorkersDying
        exp_alerts:
          - exp_labels: *shop
            exp_annotations:
              summary: 8 runs of shop (new) were taken from dead or frozen workers in the last 15 minutes.
              description: Look for workers that ran out of memory, or a tool that blocks the event loop.
              dashboard_url: *health
              traces_url: *tasks
              runbook_url: http://localhost:9090/user/alerts.md#harnessworkersdying

  - name: a grader that keeps failing fires, even among many scores of people, and a rare error does not
    interval: 1m
    input_series:
      - series: harness_checks_total{agent="shop", variant="new", origin="live", source="check", status="error"}
        values: 0+1x40
      - series: harness_checks_total{agent="shop", variant="new", origin="live", source="check", status="pass"}
        values: 0+1x40
      - series: harness_checks_total{agent="busy", variant="new", origin="live", source="check", status="error"}
        values: 0+1x40
      - series: harness_checks_total{agent="busy", variant="new", origin="live", source="check", status="pass"}
        values: 0+20x40
      - series: harness_checks_total{agent="quiet", variant="new", origin="live", source="check", status="error"}
        values: 0x19 4x20
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="judge", status="error"}
        values: 0+2x40
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="pass"}
        values: 0+50x40
    alert_rule_test:
      - eval_time: 40m
        alertname: HarnessGraderFailing
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, source: check, severity: warning}
            exp_annotations:
              summary: "A grader of shop (new) gave no verdict 30 times (source: check) in the last 30 minutes, more than once in every 10 tries."
              description: Those answers are missing from the rates. harness show RUN has the grader's error.
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&tags=%7B%22harness.source%22%3A%22check%22%2C%22harness.status%22%3A%22error%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessgraderfailing
          - exp_labels: {agent: shop, variant: new, source: score, name: judge, severity: warning}
            exp_annotations:
              summary: "A grader of shop (new) gave no verdict 60 times (source: score, name: judge) in the last 30 minutes, more than once in every 10 tries."
              description: Those answers are missing from the rates. harness show RUN has the grader's error.
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&tags=%7B%22harness.source%22%3A%22score%22%2C%22harness.status%22%3A%22error%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessgraderfailing
