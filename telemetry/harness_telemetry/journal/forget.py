"""Erases what runs said, and keeps their counts and timings."""

from typing import Literal, NamedTuple

from harness_telemetry.events import Ended
from harness_telemetry.journal.checkpoints import drop_checkpoints
from harness_telemetry.journal.copies import Copies
from harness_telemetry.journal.endings import end_unowned
from harness_telemetry.journal.errors import RunTaken
from harness_telemetry.journal.inbox import erase_waiting
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.words import drop_words
from harness_telemetry.redaction import pseudonym
from harness_telemetry.vocabulary import Outcome

_ERASE = """
UPDATE runs SET task = '', cause = '', user_id = '', tags = '', conversation = '', forgotten = 1, epoch = epoch + 1
WHERE run_id = ?"""


class Erasure(NamedTuple):
    """Each run is as it was before."""

    erased: list[RunRow]
    of_others: list[RunRow]  # those of them that were for a user whom none of the named runs had
    closed: list[RunRow]  # those of them that had no final ending, and were cancelled
    doubtful: list[RunRow]  # kept, though a tool's thread may have started them


def forget(journal: Journal, column: Literal["run_id", "conversation", "user_id"], value: str) -> Erasure:
    """Also erases the runs that may quote these. All or nothing."""
    with journal.database.transaction() as transaction:
        copies = Copies(transaction)
        named = copies.select(f"{column} IN (?, ?)", value, pseudonym(value))
        erased = copies.along_with(named)
        if busy := next((run for run in erased if run.alive), None):
            raise RunTaken(f"Run {busy.run_id} is under way, so nothing was erased. Stop it, or let it end.")
        closed = [run for run in erased if _is_open(copies, run)]
        for run in closed:
            end_unowned(transaction, run, is_cancelled=True)
        ids = [(run.run_id,) for run in erased]
        transaction.executemany(_ERASE, ids)
        transaction.executemany("UPDATE events SET content = NULL WHERE run_id = ?", ids)
        erase_waiting(transaction, column, (value, pseudonym(value)))
        drop_words(journal.database, transaction)
        drop_checkpoints(journal.database, transaction)
    journal.database.scrub()
    users = {"", *(run.user_id for run in named)}
    return Erasure(erased, [run for run in erased if run.user_id not in users], closed, list(copies.doubtful.values()))


def _is_open(copies: Copies, run: RunRow) -> bool:
    """Paused, killed, or waiting in the queue for another try. Without its content, it could never go on."""
    if run.outcome in ("", Outcome.PAUSED):
        return True
    return bool(run.queued) and not any(isinstance(each, Ended) and each.counted for each in copies.events(run))
