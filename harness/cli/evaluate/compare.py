"""`harness compare`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli import suite_options as flags
from harness.cli.options import AsJson, JudgeBaseUrl, JudgeModel, with_agent_options
from harness.cli.terminal import reserve_stdout
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.cli.settings import Settings


@with_agent_options
def compare(
    settings: "Settings",
    suite: Annotated[Path | None, Argument(metavar="[SUITE]", help="Tasks, as CSV, JSON Lines, JSON or YAML.")] = None,
    variant: Annotated[list[str] | None, Option(metavar="NAME|FILE", help="Repeat it; the baseline first.")] = None,
    agent: Annotated[list[str] | None, Option(metavar="MODULE:ATTR", help="Repeat it to compare whole agents.")] = None,
    repeats: Annotated[int, Option(min=1, max=1000, metavar="K", help="Runs of each task under each variant.")] = 1,
    concurrency: Annotated[int, Option(min=1, max=1000, metavar="N", help="Runs at once.")] = 4,
    ablate: Annotated[bool, Option("--ablate", help="Switch each of the baseline's mechanisms off in turn.")] = False,
    faults: Annotated[Path | None, Option(metavar="FILE", help="Seeded faults to inject, as TOML.")] = None,
    experiment: Annotated[str, Option(metavar="NAME", help="Under a new name, no earlier run is reused.")] = "",
    retry_outages: Annotated[bool, Option("--retry-outages", help="Run again what an outage ended.")] = False,
    since: Annotated[str | None, Option(metavar="WHEN", help="Compare live runs from then on, not a suite.")] = None,
    by_score: Annotated[bool, Option("--by-score", help="With --since: scores decide. A name may follow.")] = False,
    judge_model: JudgeModel = None,
    judge_base_url: JudgeBaseUrl = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the report as one page.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each run.")] = None,
    fail_if_worse: Annotated[bool, Option("--fail-if-worse", help="Exit with 1 if a variant is worse.")] = False,
    fail_under: Annotated[str | None, Option(metavar="RATE", help="Exit with 1 below this success rate.")] = None,
    baseline: Annotated[Path | None, Option(metavar="REPORT.json", help="Compare with what --json printed.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML, with a test for each task.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a summary for a pull request.")] = None,
    task_column: flags.TaskColumn = None,
    answer_column: flags.AnswerColumn = None,
    calls_column: flags.CallsColumn = None,
    judge_column: flags.JudgeColumn = None,
    id_column: flags.IdColumn = None,
    ignore_column: flags.IgnoreColumn = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate an agent on a suite, or find out whether a variant is really better, there or on live traffic."""
    score = ""
    if since and by_score and suite:  # Typer has no flag whose value is optional, so the name arrives as the argument
        score, suite = str(suite), None
    if since and (judge_model or judge_base_url):
        raise UsageError("--judge-model goes with a suite. Live runs are judged by `harness score --judge`.")
    settings = settings.with_flags(
        agent=agent[0] if agent else None, judge_model=judge_model, judge_base_url=judge_base_url
    )
    if (suite is None) == (since is None):
        raise UsageError("Give a suite to run, or --since 24h to compare live runs, but not both.")
    if since and (ablate or faults or repeats > 1):
        raise UsageError("--ablate, --faults and --repeats need a suite, and do not go with --since.")
    if suite and by_score:
        raise UsageError("--by-score goes with --since. A suite's own columns grade it.")
    agents = agent if agent and len(agent) > 1 else []
    _check_gate(bool(since), agents, ablate, baseline, fail_under)
    _check_outputs([html, csv, junit, markdown], [suite, baseline])
    floor = None if fail_under is None else _rate(fail_under)
    out = reserve_stdout()

    from harness.cli.evaluate.experiment import Plan, on_suite, on_traffic
    from harness.cli.evaluate.gate import guarded, leave_by
    from harness.cli.evaluate.report import print_report, write_files, write_for_ci
    from harness.evals.columns import Columns
    from harness.evals.gate import judge_traffic

    columns = Columns(task_column, answer_column, calls_column, judge_column, id_column, tuple(ignore_column or ()))
    how = variant or [], repeats, concurrency, ablate, faults, experiment, retry_outages
    plan = Plan(*how, agents, baseline, floor, fail_if_worse)
    with guarded(plan.is_gated, junit, markdown):
        if suite:
            report, trials, sources = on_suite(settings, suite, plan, columns)
        else:
            report, trials, sources = on_traffic(settings, since or "", variant or [], by_score, score)
            report.gate = judge_traffic(report) if fail_if_worse else []
    with guarded(plan.is_gated):
        try:
            print_report(report, sources, out, as_json)
        finally:  # a pipe that closes early, as into `head`, must not cost the files
            write_for_ci(report, junit, markdown)
            write_files(report, trials, sources, settings.trace_link, html, csv)
    leave_by(report, as_json)


def _check_gate(is_live: bool, agents: list[str], ablate: bool, baseline: Path | None, floor: str | None) -> None:
    if is_live and (agents or baseline or floor is not None):
        raise UsageError("--baseline, --fail-under and a second --agent need a suite, and do not go with --since.")
    if agents and ablate:
        raise UsageError("--ablate takes one agent.")


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {each.resolve() for each in inputs if each}
    for path in filter(None, outputs):
        if not path.parent.is_dir() or path.is_dir() or (path.resolve() in taken and not path.is_char_device()):
            raise UsageError(f"{path} cannot be written: choose a new file in a folder that exists.")
        taken.add(path.resolve())


def _rate(given: str) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", given)
    if not found or float(found[1]) > 100:
        raise UsageError(f"--fail-under takes a rate from 0 to 1, such as 0.9 or 90%, not {given!r}.")
    number = float(found[1])
    if number > 1 and not found[2]:
        raise UsageError(
            f"--fail-under takes a rate from 0 to 1. For {number:g}%, write {number / 100:g} or {number:g}%."
        )
    return round(number / 100, 12) if found[2] else number
