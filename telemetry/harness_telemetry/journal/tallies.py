"""Counts of many runs, made in the database."""

from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

from harness_telemetry.journal.filters import IS_SCORE, LATEST_SCORES, RULE, TOOL, RunFilter
from harness_telemetry.journal.store import Journal


class Outcomes(NamedTuple):
    """Of one setup, in one stretch of time."""

    agent: str
    variant: str
    fingerprint: str
    stretch: int
    runs: int
    successes: int
    first: int  # when the earliest of them started
    last: int


class Scores(NamedTuple):
    agent: str
    name: str
    stretch: int
    runs: int
    passes: int


class Cause(NamedTuple):
    blame: str
    reason: str
    rule: str
    tool: str


def outcomes(journal: Journal, matching: RunFilter, start: int, length: int) -> list[Outcomes]:
    """Of the runs that count in a success rate. Stretches of this length are numbered from `start`."""
    where, values = replace(matching, outcome="rated").as_sql()
    sql = f"""
    SELECT agent, variant, fingerprint, (started - ?) / ?,
    count(*), count(*) FILTER (WHERE outcome = 'success'), min(started), max(started)
    FROM runs WHERE {where} GROUP BY 4, 1, 2, 3"""
    return list(starmap(Outcomes, journal.database.query(sql, [start, length, *values])))


def scores(journal: Journal, matching: RunFilter, start: int, length: int) -> list[Scores]:
    where, values = matching.as_sql()
    # CROSS JOIN keeps SQLite from starting with the runs, most of which have no score.
    sql = f"""
    SELECT agent, name, (started - ?) / ?, count(*), count(*) FILTER (WHERE status = 'pass')
    FROM ({LATEST_SCORES}) s CROSS JOIN runs WHERE run_id = scored AND {where} GROUP BY 3, 1, 2"""
    return list(starmap(Scores, journal.database.query(sql, [start, length, *values])))


def causes(journal: Journal, matching: RunFilter) -> dict[str, Cause]:
    """By run id, newest first."""
    where, values = matching.as_sql()
    sql = f"SELECT run_id, blame, reason, {RULE}, {TOOL} FROM runs WHERE {where} ORDER BY started DESC"
    return {run_id: Cause(*cause) for run_id, *cause in journal.database.query(sql, values)}


def index_scores(journal: Journal) -> None:
    """Spares each count of scores a pass over all events. It holds no content."""
    # PostgreSQL would refuse an event whose facts are too long for an index.
    columns = "run_id, seq, kind, facts" if journal.database.dialect == "sqlite" else "run_id, seq"
    with journal.database.transaction() as transaction:
        transaction.execute(f"CREATE INDEX IF NOT EXISTS scores ON events ({columns}) WHERE {IS_SCORE}")
