"""Deletes old runs, once their events are part of the exporter's saved totals."""

from harness_telemetry.journal.checkpoints import drop_checkpoints
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.words import drop_words

BATCH = 200  # runs to a transaction, so that live runs are not kept waiting

# A run stays while it is paused, under way or recent, and while one that stays continues from it.
_OLD = """
WITH RECURSIVE needed(run_id) AS (
    SELECT parent_run FROM runs WHERE parent_run <> '' AND (outcome IN ('', 'paused') OR ended >= ?)
    UNION SELECT r.parent_run FROM runs r JOIN needed n ON r.run_id = n.run_id WHERE r.parent_run <> ''
)
SELECT run_id, epoch FROM runs
WHERE outcome NOT IN ('', 'paused') AND ended < ? AND run_id NOT IN (SELECT run_id FROM needed) ORDER BY started DESC"""
_DELETE = """
DELETE FROM runs WHERE run_id = ? AND epoch = ?
AND NOT EXISTS (SELECT 1 FROM events WHERE run_id = runs.run_id AND position > ?)
AND NOT EXISTS (SELECT 1 FROM runs child WHERE child.parent_run = runs.run_id AND child.parent_run <> '')"""


def prune(journal: Journal, before: int, counted_up_to: int) -> int:
    """How many runs went. `before` is in nanoseconds since the epoch, and `counted_up_to` a position in the feed."""
    old, deleted = journal.database.query(_OLD, (before, before)), 0
    for start in range(0, len(old), BATCH):
        with journal.database.transaction() as transaction:
            for run_id, epoch in old[start : start + BATCH]:
                if transaction.execute(_DELETE, (run_id, epoch, counted_up_to)).rowcount:
                    transaction.execute("DELETE FROM events WHERE run_id = ?", (run_id,))
                    deleted += 1
    # Even if no run went: an earlier prune may have been stopped before it got here.
    with journal.database.transaction() as transaction:
        drop_words(journal.database, transaction)
        drop_checkpoints(journal.database, transaction)
    return deleted
