"""A report as a table of words, as CSV and as one HTML page."""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.display.events import duration
from harness.evals.report import Link, Report, Summary, points
from harness.evals.trials import Trial

_OF_THE_RUN = ("variant", "outcome", "reason", "blame", "steps", "tokens", "cost", "run_id", "cause")
_OF_THE_TRIAL = ("cached_tokens", "seconds", "trims", "retries")


def table(report: Report) -> list[list[str]]:
    """A row of headings, then a row for each variant."""
    columns: dict[str, Callable[[Summary], str]] = {
        "variant": lambda each: each.name,
        "success": lambda each: f"{each.successes}/{each.runs} {_or_dash(each.success_rate, '{:.0%}')}",
        "ungraded": lambda each: str(each.errors),
        "refused": lambda each: str(each.refused),
        "95%": lambda each: f"{each.interval[0] * 100:.0f}–{each.interval[1]:.0%}",
        f"pass^{report.repeats}": lambda each: _or_dash(each.pass_k, "{:.0%}"),
        "scores": lambda each: f"{each.scores_passed}/{each.scored}",
        "steps": lambda each: f"{each.steps:.1f}",
        "tokens": lambda each: f"{each.tokens:,.0f}",
        "cached": lambda each: _or_dash(each.cached_share, "{:.0%}"),
        "$/success": lambda each: _or_dash(each.cost_per_success, "{:.3g}"),
        "median": lambda each: duration(each.median_seconds),
        "p95": lambda each: duration(each.p95_seconds),
        "trims": lambda each: f"{each.trims:.1f}",
        "retries": lambda each: f"{each.retries:.1f}",
        "failures": lambda each: ", ".join(f"{n} {blame}" for blame, n in each.failures_by_blame.items()) or "-",
    }
    if not report.paired:
        del columns["pass^0"]
    if not any(each.errors for each in report.variants):
        del columns["ungraded"]
    if not any(each.refused for each in report.variants):
        del columns["refused"]
    if not any(each.scored for each in report.variants):
        del columns["scores"]
    return [list(columns), *([cell(each) for cell in columns.values()] for each in report.variants)]


def _or_dash(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def as_csv(report: Report, trials: Sequence[Trial], link: Link) -> str:
    """A row for each run. The byte order mark makes spreadsheets read it as UTF-8."""
    written = io.StringIO()
    writer = csv.writer(written)
    writer.writerow(["task", "success", *_OF_THE_RUN, *_OF_THE_TRIAL, "trace", "faults_injected"])
    for each in sorted(trials, key=lambda each: (each.cluster, each.run.variant)):
        cells = [each.cluster, int(each.success), *(getattr(each.run, name) for name in _OF_THE_RUN)]
        cells += [*(_rounded(getattr(each, name)) for name in _OF_THE_TRIAL), link(each.run.trace_id)]
        writer.writerow(map(_never_a_formula, [*cells, "; ".join(report.faults)]))
    return "\ufeff" + written.getvalue()


def _rounded(figure: float | None) -> float | None:
    return None if figure is None else round(figure, 3)


def _never_a_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def as_html(report: Report) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return pages.get_template("report.html").render(report=report, table=table(report), points=points)
