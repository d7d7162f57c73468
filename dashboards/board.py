"""What all dashboards share: layout, links and the marks where a variant changed."""

from collections.abc import Mapping, Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType, Panel, VariableModel

from dashboards.panels import PROMETHEUS
from dashboards.promql import Runs

TAG = "harness"
MOST_CHANGES_AN_HOUR = 10  # past this, instructions differ from run to run, and a mark would mean nothing


def board(
    name: str,
    description: str,
    runs: Runs,
    variables: Sequence[Builder[VariableModel]],
    rows: Mapping[str, Sequence[Builder[Panel]]],
) -> dashboard.Dashboard:
    """Panels flow from left to right under their row's heading, on a grid that is 24 wide."""
    built = (
        dashboard.Dashboard(f"Harness: {name}")
        .uid(f"harness-{name.lower()}")
        .description(description)
        .tags([TAG])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(dashboard.DashboardLink("Harness").type(DashboardLinkType.DASHBOARDS).tags([TAG]).keep_time(True))
        .variables(list(variables))
        .annotation(_fingerprint_changes(runs))
    )
    ids = count(1)
    for heading, panels in rows.items():
        built.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            panel.build().id_val = next(ids)  # build() returns the builder's own panel, not a copy
            built.with_panel(panel)
    return built


def _fingerprint_changes(runs: Runs) -> dashboard.AnnotationQuery:
    """Marks where the fingerprint that started last differs from a step earlier, so a change back shows too."""
    started = runs.series("harness_variant_last_start_seconds")
    # Looking a day back bridges a time when the exporter was down. A new series is 0 for one scrape.
    now, before = (
        f"topk by (agent, variant, origin) (1, {each} > 0)"
        for each in (started, f"max_over_time({started}[1d] offset $__interval)")
    )
    varied = f"count by (agent, variant, origin) ({started} > time() - 3600) > {MOST_CHANGES_AN_HOUR}"
    return (
        dashboard.AnnotationQuery()
        .name("Variant changed")
        .datasource(PROMETHEUS)
        .enable(True)
        .icon_color("purple")
        .expr(
            f"group by (agent, variant, fingerprint) (({now} unless on (agent, variant, origin, fingerprint) {before})"
            f" and on (agent, variant, origin) {before} unless on (agent, variant, origin) {varied})"
        )
        .step("1m")
        .title_format("{{variant}} changed")
        .text_format("{{agent}} has other instructions, model, tools or values: fingerprint {{fingerprint}}")
    )
