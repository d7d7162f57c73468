"""A comparison's report on the terminal and in files."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

from harness.cli.terminal import complain, console, print_json, print_table, text
from harness.display.narrowing import narrowing
from harness.display.report import Sources, as_csv, as_html, success, table
from harness.display.report_for_ci import HEADINGS, as_junit, as_markdown
from harness.evals.gate import conclusion, overall
from harness.evals.report import Link, Report
from harness.evals.trials import Trial
from harness.files import write_private
from harness_telemetry.redaction import sentence

MOST_FLIPS = 10
_STYLES = {"better": "green", "worse": "red", "inconclusive": "yellow"}
_STYLES |= {"passed": "green", "failed": "red", "could_not_run": "yellow"}


def print_report(report: Report, sources: Sources, out: TextIO, as_json: bool) -> None:
    if as_json:
        print_json(asdict(report), out)
        complain(f"Success: {'; '.join(f'{each.name} {success(each)}' for each in report.variants)}.")
        return
    screen = console(out)

    def say(words: str = "", style: str = "") -> None:
        screen.print(text(words, style), soft_wrap=True)

    say(report.title, "bold")
    if report.faults:
        say(f"Faults were injected: {'; '.join(report.faults)}.", "yellow")
    say()
    rows = table(report)
    if sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) > screen.width:
        rows = [list(column) for column in zip(*rows, strict=True)]
    print_table(rows[0], rows[1:], out)
    say()
    for each in report.comparisons:
        # The gate's own findings are about these very tasks, and may be firmer.
        scope = "Over tasks like these, " * bool(report.gate and report.paired and each.verdict == "inconclusive")
        say("\n".join([scope + each.words, *narrowing(each)]), _STYLES[each.verdict])
        if each.without_outages:
            say(f"  Without outages, {each.without_outages.words}")
    for words, style in _flips(report, sources):
        say(words, style)
    if report.notes:
        say("\n" + "\n".join(report.notes), "dim")
    if report.gate:
        say()
        for finding in report.gate:
            say(f"{HEADINGS[finding.verdict]}: {finding.words}", _STYLES[finding.verdict])
        say(conclusion(report.gate), f"bold {_STYLES[overall(report.gate)]}")
    for warning in report.warnings:
        say(f"Warning: {warning}", "yellow")


def _flips(report: Report, sources: Sources) -> Iterator[tuple[str, str]]:
    """Lines, each with its style."""
    asked = {(each.variant, each.id): each.task for each in report.tasks}
    for flip in report.flipped[:MOST_FLIPS]:
        change = f"{sentence(flip.task, 80)} was {'won' if flip.change > 0 else 'lost'} by {flip.variant}"
        yield f"\n{change}: {sentence(asked[flip.variant, flip.task], 80)}", ""
        for name, side in ((flip.baseline, flip.under_baseline), (flip.variant, flip.under_variant)):
            trace = side.trace if side.trace in sources.traces.values() else ""
            yield f"  {side.successes}/{side.runs} {name}: run {side.run_id} {trace}".rstrip(), "dim"
    if len(report.flipped) > MOST_FLIPS:
        yield f"\n{len(report.flipped) - MOST_FLIPS:,} more tasks flipped; --html and --json list them all.", ""
    if report.flipped and sources.page:
        yield f"\nWhile `harness serve` runs, their runs are side by side at {sources.page}", ""


def write_for_ci(report: Report, junit: Path | None, markdown: Path | None) -> None:
    for path, form in ((junit, as_junit), (markdown, as_markdown)):
        if path:
            write_private(path, form(report))
            complain(f"Wrote {path}")


def write_files(
    report: Report, trials: list[Trial], sources: Sources, link: Link, html: Path | None, csv: Path | None
) -> None:
    if html:
        write_private(html, as_html(report, sources))
        complain(f"Wrote {html}")
    if csv:
        write_private(csv, as_csv(report, trials, link))
        complain(f"Wrote {csv}")
