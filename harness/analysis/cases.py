"""Failed runs, grouped by cause, and as the rows of a suite."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from harness.analysis.explain import ExplainedRun, Explanation
from harness.state import State
from harness.state.dialogue import dialogue
from harness_telemetry.events import Event, Started
from harness_telemetry.journal import Journal, RunFilter, RunRow
from harness_telemetry.journal.tallies import Cause, causes
from harness_telemetry.vocabulary import Blame, Outcome

MOST_COMPARED = 3  # groups, each of which costs a look at 250 other runs


def failures_by_cause(journal: Journal, matching: RunFilter) -> list[tuple[Cause, list[RunRow]]]:
    """The largest group first. A run that succeeded and was then scored as wrong is a failure too."""
    matching, groups = replace(matching, outcome="wrong"), defaultdict(list)
    runs, found = journal.runs(matching), causes(journal, matching)
    for run in runs:
        if run.forgotten or run.origin in ("fork", "nested") or run.run_id not in found:
            continue
        is_unexplained = run.outcome == Outcome.SUCCESS and run.blame in ("", Blame.NONE)
        groups[Cause("unknown", run.reason, "failed_score", "") if is_unexplained else found[run.run_id]].append(run)
    return sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))


def overturned(
    journal: Journal, groups: Iterable[tuple[Cause, list[RunRow]]]
) -> Iterator[tuple[list[RunRow], Explanation]]:
    """The large groups whose latest run, beside good ones, has another blame. Alone, it cannot show a changed tool."""
    in_doubt = [runs for cause, runs in groups if cause.blame in (Blame.MODEL, Blame.UNKNOWN)]
    for runs in in_doubt[:MOST_COMPARED]:
        if found := ExplainedRun(journal, runs[0]).overturned:
            yield runs, found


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
