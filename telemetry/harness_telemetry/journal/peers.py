"""The runs that one run can be compared with, and how they were scored."""

from collections.abc import Iterable
from itertools import starmap
from typing import NamedTuple

from harness_telemetry.events import Checked, Event
from harness_telemetry.journal.filters import LATEST_SCORES
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal

_ALIKE = """agent = ? AND run_id <> ? AND forgotten = 0 AND origin NOT IN ('fork', 'import')
AND outcome IN ('success', 'partial', 'failure')"""


class Peer(NamedTuple):
    run_id: str
    is_good: bool
    has_same_task: bool


def runs_before(journal: Journal, run: RunRow, limit: int) -> list[Peer]:
    """The same agent's, nearest first."""
    return _peers(journal, run, "<=", limit)


def runs_after(journal: Journal, run: RunRow, limit: int) -> list[Peer]:
    """The same agent's, newest first, since those are the likeliest to follow a repair."""
    return _peers(journal, run, ">", limit)


def _peers(journal: Journal, run: RunRow, side: str, limit: int) -> list[Peer]:
    sql = f"""
    SELECT run_id, outcome = 'success' AND NOT EXISTS (
        SELECT 1 FROM ({LATEST_SCORES}) s WHERE scored = runs.run_id AND status = 'fail'
    ), task = ? FROM runs WHERE {_ALIKE} AND started {side} ? ORDER BY started DESC LIMIT ?"""
    return list(starmap(Peer, journal.database.query(sql, (run.task, run.agent, run.run_id, run.started, limit))))


def failed_score(events: Iterable[Event]) -> Checked | None:
    """A later score replaces an earlier one of the same name."""
    latest = {each.check: each for each in events if isinstance(each, Checked) and each.source == "score"}
    return next((each for each in latest.values() if each.status == "fail"), None)
