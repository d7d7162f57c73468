# A variant against the others of its agent. Samples are a minute apart.
rule_files: [../rules/*.yml]
evaluation_interval: 1m

tests:
  - name: a new variant at 65% thumbs beside one at 94% fires
    interval: 1m
    input_series:
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="pass"}
        values: 0+1.3x40
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="fail"}
        values: 0+0.7x40
      - series: harness_scores_total{agent="shop", variant="old", origin="live", name="thumbs", status="pass"}
        values: 0+18.8x40
      - series: harness_scores_total{agent="shop", variant="old", origin="live", name="thumbs", status="fail"}
        values: 0+1.2x40
    alert_rule_test:
      - eval_time: 40m
        alertname: HarnessVariantWorse
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, name: thumbs, severity: warning}
            exp_annotations:
              summary: "shop (new) does worse than the other variants: it passed the score thumbs in 65% of its runs in the last 30 minutes, against 94% of theirs."
              description: "To see the evidence, run: harness compare --since 24h --name shop"
              dashboard_url: http://localhost:3000/d/harness-variants?var-agent=shop
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=6h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessvariantworse

  - name: so it does with three thumbs in a half hour, after some hours
    interval: 1m
    input_series:
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="pass"}
        values: 0+0.065x330
      - series: harness_scores_total{agent="shop", variant="new", origin="live", name="thumbs", status="fail"}
        values: 0+0.035x330
      - series: harness_scores_total{agent="shop", variant="old", origin="live", name="thumbs", status="pass"}
        values: 0+0.94x330
      - series: harness_scores_total{agent="shop", variant="old", origin="live", name="thumbs", status="fail"}
        values: 0+0.06x330
    promql_expr_test:
      - {eval_time: 60m, expr: 'count_over_time(ALERTS{alertname="HarnessVariantWorse"}[1d])', exp_samples: []}
    alert_rule_test:
      - eval_time: 330m
        alertname: HarnessVariantWorse
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, name: thumbs, severity: warning}
            exp_annotations:
              summary: "shop (new) does worse than the other variants: it passed the score thumbs in 65% of its runs in the last 30 minutes, against 94% of theirs."
              description: "To see the evidence, run: harness compare --since 24h --name shop"
              dashboard_url: http://localhost:3000/d/harness-variants?var-agent=shop
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=6h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessvariantworse

  - name: outcomes fire too, though both are over the objective
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+8.5x40
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+1.5x40
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="success"}
        values: 0+49x40
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="failure"}
        values: 0+1x40
    alert_rule_test:
      - eval_time: 40m
        alertname: HarnessVariantWorse
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning}
            exp_annotations:
              summary: "shop (new) does worse than the other variants: it succeeded in 85% of its runs in the last 30 minutes, against 98% of theirs."
              description: "To see the evidence, run: harness compare --since 24h --name shop"
              dashboard_url: http://localhost:3000/d/harness-variants?var-agent=shop
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=6h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessvariantworse

  - name: equal variants are silent though an outage follows a change of weights, and so is a bad agent without a split
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+9x59 540+45x29 1890+10x30
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+1x59 60+5x29 210+40x30
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="success"}
        values: 0+81x59 4860+45x29 6210+10x30
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="failure"}
        values: 0+9x59 540+5x29 690+40x30
      - series: harness_tasks_total{agent="alone", variant="new", origin="live", outcome="success"}
        values: 0+5x120
      - series: harness_tasks_total{agent="alone", variant="new", origin="live", outcome="failure"}
        values: 0+5x120
    promql_expr_test:
      - {eval_time: 120m, expr: 'count_over_time(ALERTS{alertname="HarnessVariantWorse", alertstate="firing"}[1d])', exp_samples: []}

  - name: a withdrawal fires for an hour
    interval: 1m
    input_series:
      - series: harness_rollbacks_total{agent="shop", variant="new", origin="live"}
        values: 0x9 1x80
      - series: harness_rollbacks_total{agent="shop", variant="old", origin="live"}
        values: 0x90
    promql_expr_test:
      - {eval_time: 80m, expr: 'ALERTS{agent="shop"}', exp_samples: []}
    alert_rule_test:
      - eval_time: 11m
        alertname: HarnessVariantRolledBack
        exp_alerts:
          - exp_labels: {agent: shop, variant: new, severity: warning}
            exp_annotations:
              summary: "shop (new) did worse than the first variant, and gets no more traffic."
              description: "To see the evidence, run: harness compare --since 24h --name shop"
              dashboard_url: http://localhost:3000/d/harness-variants?var-agent=shop
              traces_url: http://localhost:16686/search?service=traced-harness&lookback=6h&tags=%7B%22harness.agent%22%3A%22shop%22%2C%22harness.variant%22%3A%22new%22%7D
              runbook_url: http://localhost:9090/user/alerts.md#harnessvariantrolledback
