"""`harness score`"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.analysis.find import find_run, parse_time
from harness.cli.options import AsJson, JudgeBaseUrl, JudgeModel, with_agent_options
from harness.errors import UsageError
from harness_telemetry.journal import RunFilter
from harness_telemetry.vocabulary import JUDGE

if TYPE_CHECKING:
    from harness.cli.settings import Settings


class Mark(StrEnum):
    PASS = "pass"
    FAIL = "fail"


@with_agent_options
def score(
    settings: "Settings",
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run's id, the start of one, or 'last'.")] = None,
    verdict: Annotated[Mark | None, Argument(case_sensitive=False, metavar="[pass|fail]")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="The score's name: score, or judge.")] = None,
    value: Annotated[float | None, Option(metavar="NUMBER", help="A figure to keep, such as stars.")] = None,
    comment: Annotated[str, Option(metavar="TEXT", help="Kept in the journal alone.")] = "",
    judge: Annotated[str | None, Option(metavar="RUBRIC", help="Have a model score live runs. Text or a file.")] = None,
    judge_model: JudgeModel = None,
    judge_base_url: JudgeBaseUrl = None,
    since: Annotated[str | None, Option(metavar="WHEN", help="Judge runs from then on; 24h by default.")] = None,
    sample: Annotated[float, Option(metavar="SHARE", help="Judge this share of them, such as 0.1.")] = 1,
    agent_name: Annotated[str | None, Option(metavar="NAME", help="Judge only this agent's runs.")] = None,
    variant: Annotated[str | None, Option(metavar="NAME", help="Judge only this variant's runs.")] = None,
    follow: Annotated[bool, Option("--follow", help="Keep judging runs as they end.")] = False,
    concurrency: Annotated[int, Option(min=1, max=1000, metavar="N", help="Runs judged at once.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Record a verdict that arrived after the run, such as a user's rating, or have a model give verdicts."""
    if judge is not None:
        if run or value is not None or comment:
            raise UsageError("--judge chooses runs by --since, and takes no RUN, verdict, --value or --comment.")
        from harness.cli.evaluate.judging import judge_of, judge_runs

        model, agent = judge_of(settings.with_flags(judge_model=judge_model, judge_base_url=judge_base_url), judge)
        matching = RunFilter(agent=agent_name or agent, variant=variant, since=parse_time("--since", since or "24h"))
        judge_runs(model, matching, name or JUDGE, sample, concurrency, follow, as_json)
    if not (run and verdict):
        raise UsageError("Give a run and pass or fail, or --judge RUBRIC to have a model score runs.")
    if judge_model or judge_base_url or since or sample != 1 or agent_name or variant or follow or as_json:
        raise UsageError("A run and its verdict take only --name, --value and --comment. The rest go with --judge.")
    from harness.cli.foreground import start_telemetry
    from harness.evals import scores

    row = find_run(run).row
    start_telemetry()
    scores.score(row.run_id, verdict == Mark.PASS, name=name or "score", value=value, comment=comment)
    print(f"Run {row.run_id} was scored: {verdict}.")
