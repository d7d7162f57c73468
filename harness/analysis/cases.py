"""Failed runs, grouped by cause, and as the rows of a suite."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from harness.state import State
from harness.state.dialogue import dialogue
from harness_telemetry.events import Event, Proved, Started, Terminated, ToolCalled
from harness_telemetry.journal import Journal, RunFilter, RunRow
from harness_telemetry.journal.peers import scored_wrong
from harness_telemetry.vocabulary import Blame, Outcome


class Cause(NamedTuple):
    blame: str
    reason: str
    rule: str
    tool: str


def failures_by_cause(journal: Journal, matching: RunFilter) -> list[tuple[Cause, list[RunRow]]]:
    """The largest group first. A run that succeeded and was then scored as wrong is a failure too."""
    scored_badly, groups = scored_wrong(journal, list(journal.scored_badly())), defaultdict(list)
    for run in journal.runs(matching):
        if run.forgotten or run.origin in ("fork", "nested"):
            continue
        is_proved_wrong = run.run_id in scored_badly and run.blame not in ("", Blame.NONE)
        if run.outcome in (Outcome.PARTIAL, Outcome.FAILURE) or is_proved_wrong:
            groups[_cause(journal, run)].append(run)
        elif run.run_id in scored_badly:
            groups[Cause("unknown", run.reason, "failed_score", "")].append(run)
    return sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))


def _cause(journal: Journal, run: RunRow) -> Cause:
    events = journal.events(run.run_id, with_content=False)
    verdicts = (each for each in reversed(events) if isinstance(each, Terminated | Proved))
    verdict = next(each for each in verdicts if isinstance(each, Terminated) or each.status == "proved")
    rule = verdict.rule if isinstance(verdict, Terminated) else "proved"
    shown = next((each for each in events if each.seq == verdict.evidence), None)
    return Cause(run.blame, run.reason, rule, shown.tool if isinstance(shown, ToolCalled) else "")


def suite_rows(journal: Journal, groups: Iterable[tuple[Cause, list[RunRow]]]) -> list[dict[str, Any]]:
    """Each task once, with the grade that it had, if any."""
    rows: dict[str, dict[str, Any]] = {}
    for cause, runs in groups:
        for run in runs:
            starts = (each for each in journal.events(run.run_id) if isinstance(each, Started) and each.messages)
            if start := next(starts, None):
                task = _task_of(start, journal.inheritance(run))
                rows.setdefault(str(task), {**(start.case or {}), "id": run.run_id, "task": task, "cause": cause.rule})
    return list(rows.values())


def _task_of(start: Started, inherited: list[Event]) -> str | list[dict[str, Any]]:
    """With the turns before it. Instructions that a function wrote are left out, or no other could be tried."""
    system = [{"role": "system", "content": start.instructions}] * (start.own_instructions and not start.instructed_by)
    messages = [*system, *dialogue(State.of([*inherited, start]).transcript)]
    return messages if len(messages) > 1 else start.messages[0].text
