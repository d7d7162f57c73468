"""`harness compare`"""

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
    settings = settings.with_flags(judge_model=judge_model, judge_base_url=judge_base_url)
    if (suite is None) == (since is None):
        raise UsageError("Give a suite to run, or --since 24h to compare live runs, but not both.")
    if since and (ablate or faults or repeats > 1):
        raise UsageError("--ablate, --faults and --repeats need a suite, and do not go with --since.")
    if suite and by_score:
        raise UsageError("--by-score goes with --since. A suite's own columns grade it.")
    for path in filter(None, (html, csv)):
        if not path.parent.is_dir() or path.is_dir() or (suite and path.resolve() == suite.resolve()):
            raise UsageError(f"{path} cannot be written: choose a new file in a folder that exists.")
    out = reserve_stdout()

    from harness.cli.evaluate.experiment import Plan, on_suite, on_traffic
    from harness.cli.evaluate.report import print_report, write_files
    from harness.cli.foreground import leave
    from harness.evals.columns import Columns

    columns = Columns(task_column, answer_column, calls_column, judge_column, id_column, tuple(ignore_column or ()))
    if suite:
        plan = Plan(variant or [], repeats, concurrency, ablate, faults, experiment, retry_outages)
        report, trials = on_suite(settings, suite, plan, columns)
    else:
        report, trials = on_traffic(settings, since or "", variant or [], by_score, score)
    try:
        print_report(report, out, as_json)
    finally:  # a pipe that closes early, as into `head`, must not cost the files
        write_files(report, trials, settings.trace_link, html, csv)
    if fail_if_worse and any(each.verdict == "worse" for each in report.comparisons):
        leave(1)
    if fail_if_worse and (any(each.errors for each in report.variants) or len(report.variants) < 2):
        raise UsageError("--fail-if-worse cannot say: it needs two variants, and a grade for every run.")
    leave(0)
