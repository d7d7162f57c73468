# promtool test rules telemetry/prometheus/tests/*.yml
# Samples are a minute apart: 0+4.5x400 is 4.5 a minute for 400 minutes.
# The success-rate cases give harness_tasks_total and nothing else, since those alerts must need no more.
rule_files: [../rules/*.yml]
evaluation_interval: 1m

tests:
  - name: a fall from 90% to 50% at five tasks a minute fires within 30 minutes, for that variant only, and resolves
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+4.5x389 1755+2.5x39 1855+4.5x40
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+0.5x389 195+2.5x39 295+0.5x40
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="success"}
        values: 0+4.5x470
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="failure"}
        values: 0+0.5x470
    promql_expr_test:
      - {eval_time: 390m, expr: &ever 'count_over_time(ALERTS[1d])', exp_samples: []}
      - {eval_time: 470m, expr: ALERTS, exp_samples: []}
    alert_rule_test:
      - eval_time: 420m
        alertname: HarnessSuccessRateLow
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: critical}
            exp_annotations:
              summary: shop (new) succeeded in 50% of 150 tasks in the last 30 minutes. The objective is 80%.
              description: &blame "A failed trace's root span names its cause. To see what changed, run: harness changes --name shop"
              dashboard_url: &failures http://localhost:3000/d/harness-failures?var-agent=shop&var-variant=new
              traces_url: &failed_tasks http://localhost:16686/search?service=traced-harness&lookback=1h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%2C%22harness.origin%22%3A%22live%22%2C%22error%22%3A%22true%22%7D
              changes_url: http://127.0.0.1:8400/changes?agent=shop
              runbook_url: http://localhost:9090/user/alerts.md#harnesssuccessratelow
      - eval_time: 420m
        alertname: HarnessSuccessRateDropped
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning}
            exp_annotations:
              summary: shop (new) succeeded in 50% of 150 tasks in the last 30 minutes, down from 90% in the 6 hours before.
              description: *blame
              dashboard_url: *failures
              traces_url: *failed_tasks
              changes_url: http://127.0.0.1:8400/changes?agent=shop
              runbook_url: http://localhost:9090/user/alerts.md#harnesssuccessratedropped

  - name: an agent that has never succeeded fires, with or without a success series, and partial is no success
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="absent", variant="new", origin="live", outcome="failure"}
        values: 0+5x30
      - series: harness_tasks_total{agent="zero", variant="new", origin="live", outcome="partial"}
        values: 0+5x30
      - series: harness_tasks_total{agent="zero", variant="new", origin="live", outcome="success"}
        values: 0x30
    promql_expr_test:
      - eval_time: 5m
        expr: &firing count by (alertname, agent) (ALERTS{alertstate="firing"})
        exp_samples: &both
          - {labels: '{alertname="HarnessSuccessRateLow", agent="absent"}', value: 1}
          - {labels: '{alertname="HarnessSuccessRateLow", agent="zero"}', value: 1}
      - {eval_time: 30m, expr: *firing, exp_samples: *both}

  - name: two failures in a quiet hour are silent, even after a flawless past; so are nine, under the minimum volume
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="quiet", variant="new", origin="live", outcome="failure"}
        values: 0x19 1x9 2x100
      - series: harness_tasks_total{agent="flawless", variant="new", origin="live", outcome="success"}
        values: 0+200x39 8000x39 8010x50
      - series: harness_tasks_total{agent="flawless", variant="new", origin="live", outcome="failure"}
        values: 0x79 2x50
      - series: harness_tasks_total{agent="nine", variant="new", origin="live", outcome="failure"}
        values: 0x39 9x90
    promql_expr_test:
      - {eval_time: 130m, expr: *ever, exp_samples: []}

  - name: failing experiments, forks and nested agents are silent, and so are cancelled tasks
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+5x60
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="cancelled"}
        values: 0+50x60
      - series: harness_tasks_total{agent="shop", variant="new", origin="experiment", outcome="failure"}
        values: 0+50x60
      - series: harness_tasks_total{agent="shop", variant="new", origin="fork", outcome="failure"}
        values: 0+50x60
      - series: harness_tasks_total{agent="shop", variant="new", origin="nested", outcome="failure"}
        values: 0+50x60
    promql_expr_test:
      - {eval_time: 60m, expr: *ever, exp_samples: []}

  - name: a counter that resets in one of two processes is silent
    interval: 1m
    input_series:
      - series: harness_tasks_total{instance="a", agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+9x40 0+9x40
      - series: harness_tasks_total{instance="a", agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+1x40 0+1x40
      - series: harness_tasks_total{instance="b", agent="shop", variant="new", origin="live", outcome="failure"}
        values: 9000+0.5x81
    promql_expr_test:
      - {eval_time: 81m, expr: *ever, exp_samples: []}

  - name: a fall that stays over the objective fires as a drop, unless it is a trifle
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="fall", variant="new", origin="live", outcome="success"}
        values: 0+19.8x59 1188+17x30
      - series: harness_tasks_total{agent="fall", variant="new", origin="live", outcome="failure"}
        values: 0+0.2x59 12+3x30
      - series: harness_tasks_total{agent="trifle", variant="new", origin="live", outcome="success"}
        values: 0+990x59 59400+960x30
      - series: harness_tasks_total{agent="trifle", variant="new", origin="live", outcome="failure"}
        values: 0+10x59 600+40x30
    promql_expr_test:
      - eval_time: 90m
        expr: *firing
        exp_samples: [{labels: '{alertname="HarnessSuccessRateDropped", agent="fall"}', value: 1}]

  - name: traffic too thin for half an hour's bounds fires over hours
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+0.05x370
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+0.15x370
    promql_expr_test:
      - eval_time: 370m
        expr: *firing
        exp_samples: [{labels: '{alertname="HarnessSuccessRateLowForHours", agent="shop"}', value: 1}]
    alert_rule_test:
      - eval_time: 370m
        alertname: HarnessSuccessRateLowForHours
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning}
            exp_annotations:
              summary: shop (new) succeeded in 25% of 72 tasks in the last 6 hours. The objective is 80%.
              description: *blame
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=6h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%2C%22harness.origin%22%3A%22live%22%2C%22error%22%3A%22true%22%7D
              changes_url: http://127.0.0.1:8400/changes?agent=shop
              runbook_url: http://localhost:9090/user/alerts.md#harnesssuccessratelowforhours

  - name: the bounds are Wilson's (SciPy's binomtest gives 0.6204 and 0.9073 for 80 of 100 at z = 3.7)
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+8x10
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+2x10
    promql_expr_test:
      - eval_time: 10m
        expr: round(10000 * sum(harness:rate:lower{window="recent"}))
        exp_samples: [{labels: "{}", value: 6204}]
      - eval_time: 10m
        expr: round(10000 * sum(harness:rate:upper{window="recent"}))
        exp_samples: [{labels: "{}", value: 9073}]

  - name: a falling check pass rate fires for its source, and one that was always low does not
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+5x90
      - series: harness_checks_total{agent="shop", variant="new", origin="live", source="score", status="pass"}
        values: 0+4.5x59 270+2x30
      - series: harness_checks_total{agent="shop", variant="new", origin="live", source="score", status="fail"}
        values: 0+0.5x59 30+3x30
      - series: harness_checks_total{agent="shop", variant="new", origin="live", source="check", status="pass"}
        values: 0+2x90
      - series: harness_checks_total{agent="shop", variant="new", origin="live", source="check", status="fail"}
        values: 0+3x90
    promql_expr_test:
      - {eval_time: 60m, expr: *ever, exp_samples: []}
      - eval_time: 90m
        expr: *firing
        exp_samples: [{labels: '{alertname="HarnessCheckPassRateDropped", agent="shop"}', value: 1}]
    alert_rule_test:
      - eval_time: 90m
        alertname: HarnessCheckPassRateDropped
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, source: score, severity: warning}
            exp_annotations:
              summary: "shop (new) passed 40% of 150 checks (source: score) in the last 30 minutes, down from 90% in the 6 hours before."
              description: Open a failed check's span to see which check objects, then read the answer with harness show.
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&tags=%7B%22harness.source%22%3A%22score%22%2C%22harness.status%22%3A%22fail%22%7D
              changes_url: http://127.0.0.1:8400/changes?agent=shop
              runbook_url: http://localhost:9090/user/alerts.md#harnesscheckpassratedropped

  - name: a score fires under its own name, and neither a shift in the mix of scores nor a grader's errors do
    interval: 1m
    input_series:
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="pass"}
        values: 0+4.5x59 270+2x30
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="fail"}
        values: 0+0.5x59 30+3x30
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="judge", status="pass"}
        values: 0+100x90
      - series: harness_scores_total{agent="mixed", variant="new", origin="live", name="thumbs", status="pass"}
        values: 0+5x90
      - series: harness_scores_total{agent="mixed", variant="new", origin="live", name="judge", status="fail"}
        values: 0x59 0+5x30
      - series: harness_checks_total{agent="mixed", variant="new", origin="live", source="score", status="pass"}
        values: 0+5x90
      - series: harness_checks_total{agent="mixed", variant="new", origin="live", source="score", status="fail"}
        values: 0x59 0+5x30
      - series: harness_checks_total{agent="broken", variant="new", origin="live", source="check", status="pass"}
        values: 0+5x90
      - series: harness_checks_total{agent="broken", variant="new", origin="live", source="check", status="error"}
        values: 0x59 0+5x30
    alert_rule_test:
      - eval_time: 90m
        alertname: HarnessCheckPassRateDropped
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, source: score, name: thumbs, severity: warning}
            exp_annotations:
              summary: "shop (new) passed 40% of 150 checks (source: score, name: thumbs) in the last 30 minutes, down from 90% in the 6 hours before."
              description: Open a failed check's span to see which check objects, then read the answer with harness show.
              dashboard_url: *failures
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=1h&tags=%7B%22harness.source%22%3A%22score%22%2C%22harness.status%22%3A%22fail%22%7D
              changes_url: http://127.0.0.1:8400/changes?agent=shop
              runbook_url: http://localhost:9090/user/alerts.md#harnesscheckpassratedropped
