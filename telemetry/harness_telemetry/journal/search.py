"""Reads the runs that match, newest first, a page at a time."""

from collections.abc import Iterator

from harness_telemetry.journal import words as index
from harness_telemetry.journal.errors import JournalBusy, JournalError
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal, RunFilter

PAGE = 200


def search(journal: Journal, matching: RunFilter, words: set[str]) -> Iterator[RunRow]:
    """Each of the words must be in the run. Runs under way are read for them, as all are in a read-only journal."""
    where, values = matching.as_sql()
    is_indexed = bool(words) and _has_index(journal)
    if is_indexed:
        test, terms = index.matching(journal.database, words)
        # A release that has no index forgets a run and leaves its words, until the next `forget` or `prune`.
        where, values = f"{where} AND forgotten = 0 AND ({test} OR outcome = '')", [*values, terms]
    last = (2**63 - 1, "")
    order = "AND started <= ? AND (started < ? OR run_id < ?) ORDER BY started DESC, run_id DESC LIMIT ?"
    while page := journal.select(f"{where} {order}", *values, last[0], *last, PAGE):
        for run in page:
            if not words or (is_indexed and run.outcome) or words <= index.words_of(journal.events(run.run_id)):
                yield run
        if len(page) < PAGE:
            return
        last = page[-1].started, page[-1].run_id


def _has_index(journal: Journal) -> bool:
    try:
        if not journal.database.is_read_only:
            index.update_index(journal.database)
            return True
    except JournalBusy:
        raise
    except JournalError:  # as for a role that may not create a table
        pass
    return False
