# Success and pass rates, judged by their Wilson bounds. docs/alerts.md gives the odds.
# These rules share a group because a group runs in order: each rule sees what those above it have just recorded.
groups:
  - name: harness-rates
    rules:
      # The share of tasks that should succeed. This is the only place that sets it.
      - record: harness:success_objective
        expr: vector(0.8)

      # The bounds' width in standard deviations. The usual 1.96 suits one look, and rules look all day.
      - record: harness:wilson_z
        expr: vector(3.7)

      # Increases are taken before sums, so a counter that resets in one exporter disturbs nothing.
      - record: harness:outcomes:increase
        labels: {of: tasks, window: recent}
        expr: sum by (agent, variant, outcome) (increase(harness_tasks_total{origin="live"}[30m]))
      - record: harness:outcomes:increase
        labels: {of: tasks, window: past}
        expr: sum by (agent, variant, outcome) (increase(harness_tasks_total{origin="live"}[6h] offset 30m))
      - record: harness:outcomes:increase
        labels: {of: tasks, window: long}
        expr: sum by (agent, variant, outcome) (increase(harness_tasks_total{origin="live"}[6h]))

      # A grader's error is no verdict. Scores go by name, since a shift in their mix would move a pooled rate. They are
      # pooled only for an exporter of an older release, which has no names.
      - record: harness:outcomes:increase
        labels: {of: checks, window: recent}
        expr: |
          sum by (agent, variant, source, status) (
            increase(harness_checks_total{origin="live", status=~"pass|fail"}[30m])
          )
          unless on (agent, variant, source)
            label_replace(count by (agent, variant) (harness_scores_total{origin="live"}), "source", "score", "", "")
      - record: harness:outcomes:increase
        labels: {of: checks, window: recent, source: score}
        expr: |
          sum by (agent, variant, name, status) (
            increase(harness_scores_total{origin="live", name!="_other", status=~"pass|fail"}[30m])
          )
      - record: harness:outcomes:increase
        labels: {of: checks, window: past}
        expr: |
          sum by (agent, variant, source, status) (
            increase(harness_checks_total{origin="live", status=~"pass|fail"}[6h] offset 30m)
          )
          unless on (agent, variant, source)
            label_replace(count by (agent, variant) (harness_scores_total{origin="live"}), "source", "score", "", "")
      - record: harness:outcomes:increase
        labels: {of: checks, window: past, source: score}
        expr: |
          sum by (agent, variant, name, status) (
            increase(harness_scores_total{origin="live", name!="_other", status=~"pass|fail"}[6h] offset 30m)
          )

      # A cancelled task is neither a success nor a failure.
      - record: harness:trials
        expr: sum without (outcome, status) (harness:outcomes:increase{outcome=~"success|partial|failure|"}) > 0

      # An agent that has never succeeded may have no success series at all.
      - record: harness:rate
        expr: |
          sum without (outcome, status) (
            harness:outcomes:increase{outcome="success"} or harness:outcomes:increase{status="pass"}
          ) / harness:trials
          or 0 * harness:trials

      - record: harness:rate:centre
        expr: |
          (harness:rate * harness:trials + scalar(harness:wilson_z) ^ 2 / 2)
          / (harness:trials + scalar(harness:wilson_z) ^ 2)
      - record: harness:rate:margin
        expr: |
          scalar(harness:wilson_z)
          * sqrt(harness:trials * harness:rate * (1 - harness:rate) + scalar(harness:wilson_z) ^ 2 / 4)
          / (harness:trials + scalar(harness:wilson_z) ^ 2)

      # Under the minimum volume there are no bounds, and so no alerts.
      - record: harness:rate:upper
        expr: harness:rate:centre + harness:rate:margin and harness:trials >= 10
      - record: harness:rate:lower
        expr: harness:rate:centre - harness:rate:margin and harness:rate:upper

      # The recent rate, if its interval lies wholly under the past one. After a flawless past, two failures would
      # manage that, and at great volume so would a trifle: hence the least number of failures and the least fall.
      - record: harness:rate:dropped
        expr: |
          harness:rate{window="recent"}
          and harness:rate:upper{window="recent"} < ignoring (window) group_left harness:rate:lower{window="past"}
          and round(harness:trials * (1 - harness:rate)) >= 5
          and harness:rate + 0.05 < ignoring (window) group_left harness:rate{window="past"}

      - alert: HarnessSuccessRateLow
        expr: |
          max by (agent, variant) (
            harness:rate{of="tasks", window="recent"} and harness:rate:upper < scalar(harness:success_objective)
          )
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) succeeded in {{ humanizePercentage $value }} of
            {{ printf "harness:trials{of='tasks',window='recent',agent=%q,variant=%q}" $labels.agent $labels.variant
            | query | first | value | printf "%.0f" }} tasks in the last 30 minutes. The objective is
            {{ query "harness:success_objective" | first | value | humanizePercentage }}.
          # The command comes last, with the name quoted for a shell if need be, so that it can be pasted.
          description: &ask_what_changed >-
            A failed trace's root span names its cause. To see what changed, run: harness changes --name
            {{ $labels.agent | reReplaceAll "'" `'\''` | reReplaceAll `(?s)^.*[^\w.:+/-].*$` "'${0}'" }}
          dashboard_url: &failures >-
            {{ or $externalLabels.link_grafana "http://localhost:3000" }}/d/harness-failures?var-agent={{ urlquery $labels.agent }}&var-variant={{ urlquery $labels.variant }}
          traces_url: &failed_tasks >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h&tags={{
            printf `{"harness.agent":%q,"harness.variant":%q,"harness.origin":"live","error":"true"}`
            $labels.agent $labels.variant | urlquery }}
          changes_url: &what_changed >-
            {{ or $externalLabels.link_viewer "http://127.0.0.1:8400" }}/changes?agent={{ urlquery $labels.agent }}
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesssuccessratelow

      # For a small shortfall or thin traffic. A good last half hour ends it, or it would outlast an outage by hours.
      - alert: HarnessSuccessRateLowForHours
        expr: |
          max by (agent, variant) (
            harness:rate{of="tasks", window="long"} and harness:rate:upper < scalar(harness:success_objective)
          )
          unless on (agent, variant) harness:rate{of="tasks", window="recent"} >= scalar(harness:success_objective)
        for: 30m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) succeeded in {{ humanizePercentage $value }} of
            {{ printf "harness:trials{of='tasks',window='long',agent=%q,variant=%q}" $labels.agent $labels.variant
            | query | first | value | printf "%.0f" }} tasks in the last 6 hours. The objective is
            {{ query "harness:success_objective" | first | value | humanizePercentage }}.
          description: *ask_what_changed
          dashboard_url: *failures
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=6h&tags={{
            printf `{"harness.agent":%q,"harness.variant":%q,"harness.origin":"live","error":"true"}`
            $labels.agent $labels.variant | urlquery }}
          changes_url: *what_changed
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesssuccessratelowforhours

      - alert: HarnessSuccessRateDropped
        expr: max by (agent, variant) (harness:rate:dropped{of="tasks"})
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) succeeded in {{ humanizePercentage $value }} of
            {{ printf "harness:trials{of='tasks',window='recent',agent=%q,variant=%q}" $labels.agent $labels.variant
            | query | first | value | printf "%.0f" }} tasks in the last 30 minutes, down from
            {{ printf "harness:rate{of='tasks',window='past',agent=%q,variant=%q}" $labels.agent $labels.variant
            | query | first | value | humanizePercentage }} in the 6 hours before.
          description: *ask_what_changed
          dashboard_url: *failures
          traces_url: *failed_tasks
          changes_url: *what_changed
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesssuccessratedropped

      - alert: HarnessCheckPassRateDropped
        expr: max by (agent, variant, source, name) (harness:rate:dropped{of="checks"})
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) passed {{ humanizePercentage $value }} of
            {{ printf "harness:trials{window='recent',agent=%q,variant=%q,source=%q,name=%q}" $labels.agent
            $labels.variant $labels.source $labels.name | query | first | value | printf "%.0f" }} checks (source:
            {{ $labels.source }}{{ with $labels.name }}, name: {{ . }}{{ end }}) in the last 30 minutes, down from
            {{ printf "harness:rate{window='past',agent=%q,variant=%q,source=%q,name=%q}" $labels.agent $labels.variant
            $labels.source $labels.name | query | first | value | humanizePercentage }} in the 6 hours before.
          description: Open a failed check's span to see which check objects, then read the answer with harness show.
          dashboard_url: *failures
          traces_url: >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=1h&tags={{
            printf `{"harness.source":%q,"harness.status":"fail"}` $labels.source | urlquery }}
          changes_url: *what_changed
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnesscheckpassratedropped

      # A variant against the others of its agent: its failures beyond those that its share of the trials explains.
      # They are counted five minutes at a time (Mantel and Haenszel), since pooling would mistake a change of weights
      # during a bad spell for a difference.
      - record: harness:split:increase
        labels: {of: tasks}
        expr: |
          sum by (agent, variant, outcome) (
            increase(harness_tasks_total{origin="live", outcome=~"success|partial|failure"}[5m])
          )
      - record: harness:split:increase
        labels: {of: checks, source: score}
        expr: |
          sum by (agent, variant, name, status) (
            increase(harness_scores_total{origin="live", name!="_other", status=~"pass|fail"}[5m])
          )
      - record: harness:split:trials
        expr: sum without (outcome, status) (harness:split:increase)
      - record: harness:split:failures
        expr: |
          sum without (outcome, status) (harness:split:increase{outcome!="success", status!="pass"})
          or 0 * harness:split:trials
      - record: harness:split:total
        expr: sum without (variant) (harness:split:trials) > 0
      - record: harness:split:share
        expr: harness:split:trials / ignoring (variant) group_left harness:split:total

      # The weights may change within the five minutes too. So those count only if the variant's share is within two
      # standard deviations of its share of the last ten. The choice looks at no outcome, so it favours no variant.
      - record: harness:split:longer_trials
        expr: harness:split:trials + (harness:split:trials offset 5m or 0 * harness:split:trials)
      - record: harness:split:longer_total
        expr: harness:split:total + (harness:split:total offset 5m or 0 * harness:split:total)
      - record: harness:split:longer_share
        expr: harness:split:longer_trials / ignoring (variant) group_left harness:split:longer_total
      - record: harness:split:steady_share
        expr: |
          0 < harness:split:share < 1
          and (harness:split:share - harness:split:longer_share) ^ 2
            <= 4 * harness:split:longer_share * (1 - harness:split:longer_share)
              * ignoring (variant) group_left () (1 / harness:split:total - 1 / harness:split:longer_total)
      - record: harness:split:excess
        expr: |
          harness:split:failures
          - harness:split:steady_share * ignoring (variant) group_left sum without (variant) (harness:split:failures)
      - record: harness:split:variance
        expr: |
          harness:split:steady_share * (1 - harness:split:steady_share) * ignoring (variant) group_left () (
            sum without (variant) (harness:split:failures)
            * (harness:split:total - sum without (variant) (harness:split:failures))
            / clamp_min(harness:split:total - 1, 1)
          )
      # The excess of a variant that is 5 points worse.
      - record: harness:split:least_excess
        expr: 0.05 * harness:split:trials * (1 - harness:split:steady_share)

      # In the last half hour, or in six hours. A run is in five of the samples, which are a minute apart: hence the
      # divisions. The term z^2 / 6 allows for the skew of small counts.
      - alert: HarnessVariantWorse
        expr: |
          max by (agent, variant, name) (
            harness:rate{window="recent"}
            and ignoring (window) (
              sum_over_time(harness:split:excess[30m:1m]) > sum_over_time(harness:split:least_excess[30m:1m])
              and (
                sum_over_time(harness:split:excess[30m:1m]) / 5
                  > scalar(harness:wilson_z) * sqrt(sum_over_time(harness:split:variance[30m:1m]) / 5)
                    + scalar(harness:wilson_z) ^ 2 / 6
                and sum_over_time(harness:split:trials[30m:1m]) / 5 >= 10
                or sum_over_time(harness:split:excess[6h:1m]) / 5
                  > scalar(harness:wilson_z) * sqrt(sum_over_time(harness:split:variance[6h:1m]) / 5)
                    + scalar(harness:wilson_z) ^ 2 / 6
                and sum_over_time(harness:split:trials[6h:1m]) / 5 >= 10
              )
            )
          )
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) does worse than the other variants:
            {{ with $labels.name }}it passed the score {{ . }}{{ else }}it succeeded{{ end }} in
            {{ humanizePercentage $value }} of its runs in the last 30 minutes, against
            {{ printf "1 - sum(sum_over_time(harness:split:failures{agent=%[1]q,variant!=%[2]q,name=%[3]q}[30m])) / sum(sum_over_time(harness:split:trials{agent=%[1]q,variant!=%[2]q,name=%[3]q}[30m]))"
            $labels.agent $labels.variant $labels.name | query | first | value | humanizePercentage }} of theirs.
          description: &compare >-
            To see the evidence, run: harness compare --since 24h --name
            {{ $labels.agent | reReplaceAll "'" `'\''` | reReplaceAll `(?s)^.*[^\w.:+/-].*$` "'${0}'" }}
          dashboard_url: &variants >-
            {{ or $externalLabels.link_grafana "http://localhost:3000" }}/d/harness-variants?var-agent={{ urlquery $labels.agent }}
          traces_url: &its_tasks >-
            {{ or $externalLabels.link_jaeger "http://localhost:16686" }}/search?service={{ or $externalLabels.link_service "traced-harness" | urlquery }}&lookback=6h&tags={{
            printf `{"harness.agent":%q,"harness.variant":%q}` $labels.agent $labels.variant | urlquery }}
          changes_url: *what_changed
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessvariantworse

      # The second half is for a variant that was withdrawn before its first scrape.
      - alert: HarnessVariantRolledBack
        expr: |
          sum by (agent, variant) (increase(harness_rollbacks_total{origin="live"}[1h])) > 0
          or sum by (agent, variant) (
            harness_rollbacks_total{origin="live"} > 0
            unless last_over_time(harness_rollbacks_total{origin="live"}[1d] offset 1h)
          )
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.agent }} ({{ $labels.variant }}) did worse than the first variant, and gets no more traffic.
          description: *compare
          dashboard_url: *variants
          traces_url: *its_tasks
          changes_url: *what_changed
          runbook_url: >-
            {{ or $externalLabels.link_runbook "http://localhost:9090/user/alerts.md" }}#harnessvariantrolledback
