# What goes wrong around the success rate: no traffic, no metrics, and trouble that runs may still be surviving.
groups:
  - name: harness-operations
    rules:
      # With no job of this name, metrics that come from any other job will do.
      - alert: HarnessExporterDown
        expr: (count(up{job="harness"}) or 0 * absent(harness_tasks_total)) unless on () up{job="harness"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: None of {{ $value }} exporter addresses has answered for 2 minutes, so no other alert can be trusted.
          description: Start harness serve --metrics-port 9464. If it is running, harness doctor says what to fix.
          dashboard_url: >-
            {{ or $externalLabels.link_grafana "http://localhost:3000" }}/d/harness-health
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessexporterdown

      # Only steady traffic can fall silent: a batch that has ended is no news, nor is a variant replaced by another.
      - alert: HarnessSilent
        expr: |
          sum by (agent, variant) (increase(harness_tasks_total{origin="live"}[6h]))
          and count_over_time(
            (sum by (agent, variant) (increase(harness_tasks_total{origin="live"}[30m])) >= 10)[6h:10m]
          ) >= 12
          unless on (agent) increase(harness_tasks_total{origin="live"}[30m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) has ended no task for 30 minutes, after
            {{ printf "%.0f" $value }} in the last 6 hours.
          description: Check that whatever gives the agent its tasks is running, and writes to the exporter's journal.
          dashboard_url: &health >-
            {{ or $externalLabels.link_grafana "http://localhost:3000" }}/d/harness-health?var-agent={{ urlquery $labels.agent }}&var-variant={{ urlquery $labels.variant }}
          traces_url: &tasks >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=6h&tags={{
            printf `{"harness.agent":%q,"harness.variant":%q}` $labels.agent $labels.variant | urlquery }}
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesssilent

      - alert: HarnessRunsStalled
        expr: |
          sum by (agent, variant) (harness_tasks_in_flight{origin="live"}) > 0
          unless on (agent, variant) increase(harness_steps_total{origin="live"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) has {{ $value }} runs under way, and none has ended a step
            for 15 minutes.
          description: Find a running task with harness runs. Its last event in harness show is where it waits.
          dashboard_url: *health
          traces_url: *tasks
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessrunsstalled

      # A refusal or bad arguments are not the tool's fault, and neither count for it nor against it.
      - record: harness:tool_faults:increase
        expr: |
          sum by (agent, variant, tool) (
            increase(harness_tool_calls_total{origin="live", status=~"error|timeout|invalid_result"}[15m])
          )
      - alert: HarnessToolFailing
        expr: |
          (harness:tool_faults:increase >= 5) / sum by (agent, variant, tool) (
            increase(harness_tool_calls_total{origin="live", status=~"ok|error|timeout|invalid_result"}[15m])
          ) > 0.5
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The tool {{ $labels.tool }} of {{ $labels.agent }} ({{ $labels.variant }}) failed
            {{ printf "harness:tool_faults:increase{agent=%q,variant=%q,tool=%q}" $labels.agent $labels.variant
            $labels.tool | query | first | value | printf "%.0f" }} times in the last 15 minutes,
            {{ humanizePercentage $value }} of its calls.
          description: Open a failed call's span. Its gen_ai._cause says what went wrong.
          dashboard_url: &failures >-
            {{ or $externalLabels.link_grafana "http://localhost:3000" }}/d/harness-failures?var-agent={{ urlquery $labels.agent }}&var-variant={{ urlquery $labels.variant }}
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h&tags={{
            printf `{"gen_ai.tool.name":%q,"error":"true"}` $labels.tool | urlquery }}
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesstoolfailing

      # Errors are left out of every rate, so without this a broken grader would silence the other alerts unnoticed.
      # People's scores never err, so each name stands alone, lest they hide a judge that always does.
      - record: harness:verdicts:increase
        expr: |
          sum by (agent, variant, source, status) (increase(harness_checks_total{origin="live"}[30m]))
          unless on (agent, variant, source)
            label_replace(count by (agent, variant) (harness_scores_total{origin="live"}), "source", "score", "", "")
      - record: harness:verdicts:increase
        labels: {source: score}
        expr: sum by (agent, variant, name, status) (increase(harness_scores_total{origin="live"}[30m]))
      - alert: HarnessGraderFailing
        expr: |
          sum without (status) (harness:verdicts:increase{status="error"}) >= 5
          and sum without (status) (harness:verdicts:increase{status="error"})
            > 0.1 * sum without (status) (harness:verdicts:increase)
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A grader of {{ $labels.agent }} ({{ $labels.variant }}) gave no verdict {{ printf "%.0f" $value }} times
            (source: {{ $labels.source }}{{ with $labels.name }}, name: {{ . }}{{ end }}) in the last 30 minutes, more
            than once in every 10 tries.
          description: Those answers are missing from the rates. harness show RUN has the grader's error.
          dashboard_url: *failures
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h&tags={{
            printf `{"harness.source":%q,"harness.status":"error"}` $labels.source | urlquery }}
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessgraderfailing

      # The value is the number of retries. Steps may be 0, when every run is waiting.
      - alert: HarnessRetryStorm
        expr: |
          sum by (agent, variant, target) (increase(harness_retries_total{origin="live"}[15m])) >= 20
          unless sum by (agent, variant, target) (increase(harness_retries_total{origin="live"}[15m]))
            <= on (agent, variant) group_left
            0.5 * sum by (agent, variant) (increase(harness_steps_total{origin="live"}[15m]))
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) retried {{ $labels.target }} calls {{ printf "%.0f" $value }}
            times in the last 15 minutes, more than once for every two steps.
          description: See the retries' cause on the dashboard. For rate_limit, run fewer tasks at once.
          dashboard_url: *failures
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h&operation=retry&tags={{
            printf `{"harness.target":%q}` $labels.target | urlquery }}
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessretrystorm

      - alert: HarnessContextOverflows
        expr: |
          sum by (agent, variant) (increase(harness_context_overflows_total{origin="live"}[30m])) >= 5
          unless sum by (agent, variant) (increase(harness_context_overflows_total{origin="live"}[30m]))
            <= 0.05 * sum by (agent, variant) (increase(harness_tasks_total{origin="live"}[30m]))
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) overflowed the model's context {{ printf "%.0f" $value }} times
            in the last 30 minutes, more than once for every 20 tasks.
          description: Compare harness.window on a context.overflow span with the context_window given to the model.
          dashboard_url: *failures
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h&operation=context.overflow
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesscontextoverflows

      - alert: HarnessTelemetryLost
        expr: sum by (agent, variant, sink) (increase(harness_telemetry_lost_total{origin="live"}[15m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) lost {{ printf "%.0f" $value }} records
            (sink: {{ $labels.sink }}) in the last 15 minutes.
          description: For spans, check the collector with harness doctor. For the journal or logs, check the disk.
          dashboard_url: *health
          traces_url: *tasks
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesstelemetrylost

      - alert: HarnessQueueSlow
        expr: |
          sum by (agent, variant) (increase(harness_queue_wait_seconds_sum{origin="live"}[15m]))
          / (sum by (agent, variant) (increase(harness_queue_wait_seconds_count{origin="live"}[15m])) >= 5) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Tasks of {{ $labels.agent }} ({{ $labels.variant }}) waited {{ printf "%.0f" $value }} s on average for a
            worker in the last 15 minutes.
          description: Start more workers, or raise their --concurrency.
          dashboard_url: *health
          traces_url: *tasks
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessqueueslow

      - alert: HarnessWorkersDying
        expr: sum by (agent, variant) (increase(harness_takeovers_total{origin="live"}[15m])) >= 3
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ printf "%.0f" $value }} runs of {{ $labels.agent }} ({{ $labels.variant }}) were taken from dead or
            frozen workers in the last 15 minutes.
          description: Look for workers that ran out of memory, or a tool that blocks the event loop.
          dashboard_url: *health
          traces_url: *tasks
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessworkersdying
