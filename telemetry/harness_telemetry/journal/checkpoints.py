"""For each long conversation, its state as of one recent run. It is content, and a cache: the events can replace it.

The table is made when it is first needed, so it can be dropped, and a version that does not know it is not disturbed.
"""

from harness_telemetry.journal.database import Database, Transaction
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal

_CREATE = (
    "CREATE TABLE IF NOT EXISTS checkpoints (conversation TEXT PRIMARY KEY, run_id TEXT NOT NULL, state {} NOT NULL)"
)
_HAS_TABLE = {
    "sqlite": "SELECT 1 FROM sqlite_master WHERE name = 'checkpoints'",
    "postgres": "SELECT 1 WHERE to_regclass('checkpoints') IS NOT NULL",
}
# Erasing a run erases those that follow it, and pruning takes them first. So this run vouches for all before it.
_SAVE = """
INSERT INTO checkpoints SELECT conversation, run_id, ? FROM runs WHERE run_id = ? AND started = ? AND forgotten = 0
ON CONFLICT (conversation) DO UPDATE SET run_id = excluded.run_id, state = excluded.state"""
_IS_STANDING = "EXISTS (SELECT 1 FROM runs r WHERE r.run_id = checkpoints.run_id AND r.forgotten = 0)"


def load(journal: Journal, conversation: str) -> tuple[RunRow, bytes] | None:
    """None if its run was erased or deleted, by whichever version."""
    if not _has_table(journal.database):
        return None
    found = journal.database.query("SELECT run_id, state FROM checkpoints WHERE conversation = ?", (conversation,))
    for run_id, state in found:
        if (run := journal.get(run_id)) and run.conversation and not run.forgotten and isinstance(state, bytes):
            return run, state
    return None


def save(journal: Journal, run: RunRow, state: bytes) -> None:
    database = journal.database
    if not _has_table(database):
        with database.transaction() as transaction:
            transaction.execute(_CREATE.format("BLOB" if database.dialect == "sqlite" else "BYTEA"))
    with database.shared_transaction(run.conversation) as transaction:
        transaction.execute(_SAVE, (state, run.run_id, run.started))


def drop_checkpoints(database: Database, transaction: Transaction) -> None:
    """Of the runs that are erased or gone."""
    if transaction.execute(_HAS_TABLE[database.dialect]).fetchall():
        transaction.execute(f"DELETE FROM checkpoints WHERE NOT {_IS_STANDING}")


def _has_table(database: Database) -> bool:
    return bool(database.query(_HAS_TABLE[database.dialect]))
