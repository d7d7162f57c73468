"""The runs that one run can be compared with, and how they were scored."""

from collections.abc import Iterable, Sequence

from harness_telemetry.events import Checked, Event
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal

_ALIKE = """agent = ? AND run_id <> ? AND forgotten = 0 AND origin NOT IN ('fork', 'import')
AND outcome IN ('success', 'partial', 'failure')"""


def runs_before(journal: Journal, run: RunRow, limit: int) -> list[RunRow]:
    """The same agent's, nearest first."""
    where = f"{_ALIKE} AND started <= ? ORDER BY started DESC LIMIT ?"
    return journal.select(where, run.agent, run.run_id, run.started, limit)


def runs_after(journal: Journal, run: RunRow, limit: int) -> list[RunRow]:
    """The same agent's, newest first, since those are the likeliest to follow a repair."""
    where = f"{_ALIKE} AND started > ? ORDER BY started DESC LIMIT ?"
    return journal.select(where, run.agent, run.run_id, run.started, limit)


def failed_score(events: Iterable[Event]) -> Checked | None:
    """A later score replaces an earlier one of the same name."""
    latest = {each.check: each for each in events if isinstance(each, Checked) and each.source == "score"}
    return next((each for each in latest.values() if each.status == "fail"), None)


def scored_wrong(journal: Journal, run_ids: Sequence[str]) -> set[str]:
    checks: dict[str, list[Event]] = {}
    for run_id, event in journal.facts_of(run_ids, [Checked.KIND]):
        checks.setdefault(run_id, []).append(event)
    return {run_id for run_id, events in checks.items() if failed_score(events)}
