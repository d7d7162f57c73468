"""From the flags of `harness score --judge` to what it prints."""

import asyncio
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from harness.analysis.find import existing_journal
from harness.cli.agents import load_agent, named_model
from harness.cli.foreground import leave, start_telemetry
from harness.cli.judges import judge_model
from harness.cli.settings import Settings
from harness.cli.terminal import complain, plain, print_json, reserve_stdout
from harness.control.judge import LONGEST_RUBRIC, Judge, checked_rubric
from harness.display.events import count
from harness.display.judging import agreement, spending
from harness.errors import UsageError
from harness.evals.judging import Judging, Tally
from harness.files import read_text
from harness.runtime.sync import run_to_end
from harness_telemetry.journal import JournalError, RunFilter, locate
from harness_telemetry.sinks import Sinks

PAUSE_SECONDS = 2
INTERRUPTED = 130


def judge_of(settings: Settings, rubric: str) -> tuple[Judge, str | None]:
    """Also the name of the agent that the settings speak of, if any."""
    reserve_stdout()
    is_file = os.path.isfile(rubric)  # noqa: PTH113 (Path's own raises for a long text)
    if is_file or re.fullmatch(r"\S+\.(?:txt|md)", rubric):  # a mistyped file is no rubric
        rubric = read_text(Path(rubric), LONGEST_RUBRIC)
    agent = load_agent(settings.agent) if settings.agent else None
    model = judge_model(settings, named_model(settings, agent) or (agent.model if agent else None))
    return Judge(model, checked_rubric(rubric)), settings.name or (agent.name if agent else None)


def judge_runs(
    judge: Judge, matching: RunFilter, name: str, share: float, concurrency: int, follows: bool, as_json: bool
) -> NoReturn:
    if not (follows or existing_journal()):
        raise UsageError(f"There is no journal at {locate()}: run a task here first, or set HARNESS_HOME.")
    judging = Judging(judge, Sinks(), matching, name, share)

    async def passes() -> int:
        _print(judging, tally := await judging.judge_new(concurrency), as_json)
        while follows:
            await asyncio.sleep(PAUSE_SECONDS)
            try:
                if (tally := await judging.judge_new(concurrency)).statuses:
                    _print(judging, tally, as_json)
            except JournalError as error:  # a database may come back
                complain(str(error))
        return int(bool(tally.statuses["error"]))

    telemetry = start_telemetry()
    try:
        status = run_to_end(passes())
    except (KeyboardInterrupt, SystemExit):
        status = 0 if follows else INTERRUPTED
    finally:
        telemetry.shutdown()
    leave(status)


def _print(judging: Judging, tally: Tally, as_json: bool) -> None:
    passed, failed, errors = (tally.statuses[each] for each in ("pass", "fail", "error"))
    agreements = judging.agreements()
    if errors:
        complain(f"{count(errors + tally.postponed, 'run')} will be judged on the next pass. {tally.error}")
    if as_json:
        counts = {"judged": passed + failed, "passed": passed, "failed": failed, "errors": errors}
        left = {"already_scored": tally.already_scored, "postponed": tally.postponed}
        spent = {"tokens": tally.spent.total_tokens, "cost": tally.spent.cost}
        agreed = {name: asdict(each) for name, each in agreements.items()}
        print_json({"name": judging.name, **counts, **left, **spent, "agreement": agreed}, reserve_stdout())
        return
    lines = [
        f"Judged {count(passed + failed, 'run')} as {judging.name}: {passed:,} passed and {failed:,} failed. "
        f"{count(errors, 'error')}; {tally.already_scored:,} already scored.",
        *([spending(tally.spent)] if tally.spent.total_tokens else []),
        *(agreement(name, each) for name, each in agreements.items()),
    ]
    print(plain("\n".join(lines)), file=reserve_stdout(), flush=True)
