"""Erases what runs said, and keeps their counts and timings."""

from collections.abc import Iterable

from harness_telemetry.journal.errors import RunTaken
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal

_ERASE = """
UPDATE runs SET task = '', cause = '', user_id = '', tags = '', conversation = '', forgotten = 1, epoch = epoch + 1
WHERE run_id = ? AND epoch = ?"""


def forget(journal: Journal, runs: Iterable[RunRow]) -> list[RunRow]:
    """Also erases the runs that may quote these: forks, later turns, and agents that they called. Returns all."""
    erased = _with_descendants(journal, runs)
    if busy := next((run for run in erased if run.alive), None):
        raise RunTaken(f"Run {busy.run_id} is under way, so nothing was erased. Stop it, or let it end.")
    with journal.database.transaction() as transaction:
        for run in erased:
            if not transaction.execute(_ERASE, (run.run_id, run.epoch)).rowcount:
                raise RunTaken(f"Run {run.run_id} has just been resumed, so nothing was erased.")
            transaction.execute("UPDATE events SET content = NULL WHERE run_id = ?", (run.run_id,))
    journal.database.scrub()
    return erased


def _with_descendants(journal: Journal, runs: Iterable[RunRow]) -> list[RunRow]:
    found: dict[str, RunRow] = {}
    left = list(runs)
    while left:
        run = left.pop()
        if found.setdefault(run.run_id, run) is run:
            left += journal.children(run.run_id)
    return list(found.values())
