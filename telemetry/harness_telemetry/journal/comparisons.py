"""What comparisons found. It is kept in `meta`, which forgetting does not touch, so it must hold no run's content."""

import time

from harness_telemetry.journal.rows import RunRow, places
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.writer import IDS_AT_ONCE
from harness_telemetry.vocabulary import Outcome

MOST_KEPT = 500

# A list of comparisons reads only the findings, which are small. Their names sort by time.
_FINDINGS, _DETAIL = "comparison|", "compared|"
_NAMES = f"SELECT name FROM meta WHERE substr(name, 1, {len(_FINDINGS)}) = '{_FINDINGS}'"
_RATED = (Outcome.SUCCESS, Outcome.PARTIAL, Outcome.FAILURE)


def save(journal: Journal, key: str, findings: bytes, detail: bytes) -> None:
    """Replaces the one with this key, and lets the oldest go."""
    with journal.database.transaction() as transaction:
        names = sorted((name for (name,) in transaction.execute(_NAMES).fetchall()), reverse=True)
        kept = set([name for name in names if _key_in(name) != key][: MOST_KEPT - 1])
        for name in set(names) - kept:
            transaction.execute("DELETE FROM meta WHERE name IN (?, ?)", (name, _DETAIL + _key_in(name)))
        rows = [(f"{_FINDINGS}{time.time_ns():020}|{key}", findings), (_DETAIL + key, detail)]
        transaction.executemany("INSERT INTO meta VALUES (?, ?)", rows)


def findings(journal: Journal) -> list[tuple[str, int, bytes]]:
    """Each key with its time, newest first."""
    rows = journal.database.query(f"SELECT name, value FROM meta WHERE name IN ({_NAMES})")
    return [(_key_in(name), int(name.split("|")[1]), bytes(value)) for name, value in sorted(rows, reverse=True)]


def detail(journal: Journal, key: str) -> bytes:
    rows = journal.database.query("SELECT value FROM meta WHERE name = ?", (_DETAIL + key,))
    return bytes(rows[0][0]) if rows else b""


def rows_of(journal: Journal, run_ids: list[str]) -> dict[str, RunRow]:
    batches = (run_ids[start : start + IDS_AT_ONCE] for start in range(0, len(run_ids), IDS_AT_ONCE))
    return {row.run_id: row for ids in batches for row in journal.select(f"run_id IN ({places(ids)})", *ids)}


def traffic(journal: Journal, since: int, agent: str | None = None) -> list[tuple[str, str, int, int]]:
    """For each agent and variant, how many live runs have finished, and when the latest of them started."""
    sql = f"""
    SELECT agent, variant, count(*), max(started) FROM runs
    WHERE started >= ? AND origin = 'live' AND outcome IN ({places(_RATED)}) {"AND agent = ?" if agent else ""}
    GROUP BY agent, variant"""
    return journal.database.query(sql, (since, *map(str, _RATED), *([agent] if agent else [])))


def _key_in(name: str) -> str:
    return name.rpartition("|")[2]
