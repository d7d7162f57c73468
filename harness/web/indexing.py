"""Keeps the journal's indexes up to date while the viewer runs, so that no page waits for them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness_telemetry.journal import Journal, JournalError
from harness_telemetry.journal.tallies import add_indexes
from harness_telemetry.journal.words import index_some

IDLE_SECONDS = 5
PAUSE_SECONDS = 0.01  # between batches, in which live runs get their turn to write


@contextmanager
def indexing(journal: Journal) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_keep_up, args=(journal, stop), name="harness-indexing", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)


def _keep_up(journal: Journal, stop: threading.Event) -> None:
    has_indexes, pause = False, 0.0
    while not (journal.database.is_read_only or stop.wait(pause)):
        pause = IDLE_SECONDS
        # Pages are right without an index, and a search reports a journal that fails.
        with suppress(JournalError):
            if not has_indexes:
                add_indexes(journal)
                has_indexes = True
            if index_some(journal.database):
                pause = PAUSE_SECONDS
