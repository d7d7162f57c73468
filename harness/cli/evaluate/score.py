"""`harness score`"""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from harness.analysis.find import find_run
from harness.cli.options import RunName


class Mark(StrEnum):
    PASS = "pass"
    FAIL = "fail"


def score(
    run: RunName,
    verdict: Annotated[Mark, Argument(case_sensitive=False, metavar="pass|fail")],
    name: Annotated[str, Option("--name", metavar="NAME", help="What was judged.")] = "score",
    value: Annotated[float | None, Option(metavar="NUMBER", help="A figure to keep, such as stars.")] = None,
    comment: Annotated[str, Option(metavar="TEXT", help="Kept in the journal alone.")] = "",
) -> None:
    """Record a verdict that arrived after the run, such as a user's rating."""
    from harness.cli.foreground import start_telemetry
    from harness.evals import scores

    row = find_run(run).row
    start_telemetry()
    scores.score(row.run_id, verdict == Mark.PASS, name=name, value=value, comment=comment)
    print(f"Run {row.run_id} was scored: {verdict}.")
