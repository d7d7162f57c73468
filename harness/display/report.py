"""A report as a table of words, as CSV and as one HTML page."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.display.events import duration
from harness.display.report_for_ci import printable
from harness.evals.flips import Reading, pairs_of, read_pair
from harness.evals.report import Link, Report, Summary, points
from harness.evals.trials import Trial
from harness_telemetry.journal import Journal
from harness_telemetry.vocabulary import Blame

MOST_PAIRS = 1000  # of runs, whose words one page holds

_OF_THE_RUN = ("variant", "outcome", "reason", "blame", "steps", "tokens", "cost", "run_id", "cause")
_OF_THE_TRIAL = ("cached_tokens", "seconds", "trims", "retries")


@dataclass(frozen=True)
class Sources:
    """Where a report's runs can be read."""

    journal: Journal
    viewer: str  # its address
    page: str = ""  # the comparison's own, in the viewer
    traces: Mapping[str, str] = field(default_factory=dict)  # a link for each one that was sent


def table(report: Report) -> list[list[str]]:
    """A row of headings, then a row for each variant."""
    columns: dict[str, Callable[[Summary], str]] = {
        "variant": lambda each: each.name,
        "success": success,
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
        "failures": lambda each: ", ".join(f"{n} {kind}" for kind, n in _failures(report, each)) or "-",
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


def success(summary: Summary) -> str:
    return f"{summary.successes}/{summary.runs} {_or_dash(summary.success_rate, '{:.0%}')}"


def _failures(report: Report, summary: Summary) -> list[tuple[str, int]]:
    """Nobody is to blame for a suite's run that paused, or for a live one that succeeded and then failed a score."""
    blameless = "paused" if report.paired else "by score"
    return [(blameless if blame in ("", Blame.NONE) else blame, n) for blame, n in summary.failures_by_blame.items()]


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


def as_html(report: Report, sources: Sources) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value).replace("\r\n", "\n")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    flips = list(zip(report.flipped, _readings(report, sources.journal), strict=True))
    words = {(each.variant, each.id): each.task for each in report.tasks}
    values = {"table": table(report), "flips": flips, "words": words, "most_pairs": MOST_PAIRS}
    return pages.get_template("report.html").render(report=report, sources=sources, points=points, **values)


def _readings(report: Report, journal: Journal) -> Iterator[list[list[Reading | None]]]:
    """Each flip's runs in pairs, until the page has its fill."""
    room = MOST_PAIRS
    for flip in report.flipped:
        pairs = pairs_of(flip)
        room -= len(pairs)
        yield [read_pair(journal, each) for each in pairs] if room >= 0 else []
