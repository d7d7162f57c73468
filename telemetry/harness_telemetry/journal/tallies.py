"""Counts of many runs, made in the database."""

from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

from harness_telemetry.journal.filters import IS_SCORE, LATEST_SCORES, RATED, RULE, TOOL, RunFilter
from harness_telemetry.journal.store import Journal

MINUTE = 60 * 10**9
# Sorting the runs is most of a count's cost, so an index keeps them in this order.
_BY_MINUTE = f"(started / {MINUTE}), agent, variant, fingerprint"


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
    """Of the runs that count in a success rate. Stretches, of whole minutes, are numbered from `start`."""
    where, values = replace(matching, outcome="rated", since=None, until=None).as_sql()
    since, until = matching.since or 0, matching.until or 2**62
    # Adding 0 keeps the database from choosing the index of times.
    sql = f"""
    SELECT agent, variant, fingerprint, (earliest - ?) / ?,
    CAST(sum(total) AS BIGINT), CAST(sum(successes) AS BIGINT), min(earliest), max(latest) FROM (
        SELECT agent, variant, fingerprint, min(started) AS earliest, max(started) AS latest,
        count(*) AS total, count(*) FILTER (WHERE outcome = 'success') AS successes
        FROM runs WHERE {where} AND started / {MINUTE} BETWEEN ? AND ? AND started + 0 BETWEEN ? AND ?
        GROUP BY {_BY_MINUTE}
    ) minutes GROUP BY 4, 1, 2, 3"""
    values = [start, length, *values, since // MINUTE, until // MINUTE, since, until - 1]
    return list(starmap(Outcomes, journal.database.query(sql, values)))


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


def add_indexes(journal: Journal) -> None:
    """They make these counts quick, and hold no content."""
    # PostgreSQL would refuse an event whose facts are too long for an index.
    columns = "run_id, seq, kind, facts" if journal.database.dialect == "sqlite" else "run_id, seq"
    with journal.database.transaction() as transaction:
        transaction.execute(f"CREATE INDEX IF NOT EXISTS scores ON events ({columns}) WHERE {IS_SCORE}")
        columns = f"{_BY_MINUTE}, outcome, started, origin"
        transaction.execute(f"CREATE INDEX IF NOT EXISTS runs_by_minute ON runs ({columns}) WHERE {RATED}")
