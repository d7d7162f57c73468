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
              changes_url: http://127.0.0.1:8400/changes?agent=shop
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
              changes_url: http://127.0.0.1:8400/changes?agent=shop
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
              changes_url: http://127.0.0.1:8400/changes?agent=shop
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

  - name: equal variants are silent when the weights and the common rate change in the same minute, at any volume
    interval: 1m
    input_series:
      # From a tenth of the traffic to a half, as 90% becomes 20%
      - series: harness_tasks_total{agent="raised", variant="new", origin="live", outcome="success"}
        values: 0+9x41 378+10x48
      - series: harness_tasks_total{agent="raised", variant="new", origin="live", outcome="failure"}
        values: 0+1x41 42+40x48
      - series: harness_tasks_total{agent="raised", variant="old", origin="live", outcome="success"}
        values: 0+81x41 3402+10x48
      - series: harness_tasks_total{agent="raised", variant="old", origin="live", outcome="failure"}
        values: 0+9x41 378+40x48
      # From no traffic to nine tenths, as 100% becomes 0%
      - series: harness_tasks_total{agent="busy", variant="new", origin="live", outcome="success"}
        values: 0+0x42 0+0x47
      - series: harness_tasks_total{agent="busy", variant="new", origin="live", outcome="failure"}
        values: 0+0x42 0+9000x47
      - series: harness_tasks_total{agent="busy", variant="old", origin="live", outcome="success"}
        values: 0+10000x42 430000+0x47
      - series: harness_tasks_total{agent="busy", variant="old", origin="live", outcome="failure"}
        values: 0+0x42 0+1000x47
      # From a half to none, as an outage ends
      - series: harness_tasks_total{agent="lowered", variant="new", origin="live", outcome="success"}
        values: 0+100x43 4400+0x46
      - series: harness_tasks_total{agent="lowered", variant="new", origin="live", outcome="failure"}
        values: 0+400x43 17600+0x46
      - series: harness_tasks_total{agent="lowered", variant="old", origin="live", outcome="success"}
        values: 0+100x43 4400+900x46
      - series: harness_tasks_total{agent="lowered", variant="old", origin="live", outcome="failure"}
        values: 0+400x43 17600+100x46
    promql_expr_test:
      - {eval_time: 90m, expr: 'count_over_time(ALERTS{alertname="HarnessVariantWorse"}[1d])', exp_samples: []}

  - name: a worse variant fires within a quarter of an hour of getting its first traffic
    interval: 1m
    input_series:
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="success"}
        values: 0+0x41 0+5x48
      - series: harness_tasks_total{agent="shop", variant="new", origin="live", outcome="failure"}
        values: 0+0x41 0+5x48
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="success"}
        values: 0+90x41 3780+81x48
      - series: harness_tasks_total{agent="shop", variant="old", origin="live", outcome="failure"}
        values: 0+10x41 420+9x48
    promql_expr_test:
      - eval_time: 57m
        expr: count by (variant) (ALERTS{alertname="HarnessVariantWorse", alertstate="firing"})
        exp_samples: [{labels: '{variant="new"}', value: 1}]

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
              changes_url: http://127.0.0.1:8400/changes?agent=shop
              runbook_url: http://localhost:9090/user/alerts.md#harnessvariantrolledback
