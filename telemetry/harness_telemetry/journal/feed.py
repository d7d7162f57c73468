"""The journal as one ordered feed of events, with the place where the metrics server keeps its checkpoint."""

from dataclasses import dataclass

from harness_telemetry.events import Event
from harness_telemetry.journal.database import Database, Row, Transaction
from harness_telemetry.journal.rows import decode_event

_NEXT = """
SELECT e.position, r.agent, r.variant, r.origin, r.trace_id,
CASE WHEN r.epoch > 0 AND e.kind IN ('start', 'invoke_agent') THEN (
    SELECT s.facts FROM events s WHERE s.run_id = e.run_id AND s.seq <= e.seq AND s.kind = 'start'
    ORDER BY s.seq DESC LIMIT 1
) END, e.format, e.kind, e.facts
FROM (
    SELECT position, run_id, seq, format, kind, facts FROM events WHERE position > ? AND position <= ?
    ORDER BY position LIMIT ?
) e
JOIN runs r ON r.run_id = e.run_id ORDER BY e.position"""
_READ = "SELECT value FROM meta WHERE name = ?"
_WRITE = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"


@dataclass(frozen=True)
class Feed:
    database: Database

    def after(self, position: int, limit: int) -> list[Row]:
        """Each row is a position, the run's labels and trace id, a start's facts, then what `decode_event` takes.

        A takeover can change a run's variant. So both ends of such a run's segments come with the segment's start.
        """
        return self.database.query(_NEXT, (position, self.database.settled_position(), limit))

    def event_at(self, position: int) -> Event | None:
        rows = self.database.query("SELECT format, kind, facts, content FROM events WHERE position = ?", (position,))
        return decode_event(*rows[0]) if rows else None

    def losses(self) -> list[Row]:
        return self.database.query("SELECT agent, variant, origin, sink, total FROM losses")

    def saved_position(self) -> int:
        return _position(self.database.query(_READ, ("exporter.position",)))

    def saved_totals(self) -> bytes:
        return next((bytes(value) for (value,) in self.database.query(_READ, ("exporter.totals",))), b"")


def save_checkpoint(transaction: Transaction, position: int, totals: bytes) -> None:
    if _position(transaction.execute(_READ, ("exporter.position",)).fetchall()) <= position:
        transaction.execute(_WRITE, ("exporter.position", str(position).encode()))
        transaction.execute(_WRITE, ("exporter.totals", totals))


def _position(rows: list[Row]) -> int:
    return int(bytes(rows[0][0])) if rows else 0
