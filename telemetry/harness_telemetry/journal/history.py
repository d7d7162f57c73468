"""Narrow reads of many runs: a few columns of them all, and the events of a sample."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, starmap
from operator import itemgetter
from typing import NamedTuple, TypeVar

import msgspec

from harness_telemetry.events import Event, ModelCalled, Started, ToolCalled
from harness_telemetry.journal.filters import RATED, RunFilter
from harness_telemetry.journal.rows import RunRow, decode_event, places
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.writer import IDS_AT_ONCE

T = TypeVar("T")

_SCORES = "SELECT run_id, seq, facts FROM events WHERE kind = 'check' AND facts LIKE ?"
SCAN_SHARE = 0.2  # for more of the journal's runs than this, one pass over all events beats a look-up for each run


class Rated(msgspec.Struct, gc=False):
    run_id: str
    started: int
    succeeded: bool  # by its outcome alone
    variant: str
    user: str
    tags: str  # as in RunRow
    steps: int
    forgotten: int

    @classmethod
    def of(cls, row: RunRow) -> "Rated":
        succeeded = row.outcome == "success"
        return cls(row.run_id, row.started, succeeded, row.variant, row.user_id, row.tags, row.steps, row.forgotten)


class Stored(NamedTuple):
    """An event without its content."""

    position: int
    content_bytes: int
    event: Event


class _Score(msgspec.Struct):
    check: str = ""
    status: str = ""


def rated_agents(journal: Journal, matching: RunFilter) -> list[str]:
    where, values = _live(matching)
    rows = journal.database.query(f"SELECT DISTINCT agent FROM runs WHERE {where} AND {RATED}", values)
    return sorted(agent for (agent,) in rows)


def rated_runs(journal: Journal, matching: RunFilter) -> list[Rated]:
    """The live runs that count in a success rate, oldest first."""
    where, values = _live(matching)
    columns = "run_id, started, outcome = 'success', variant, user_id, tags, steps, forgotten"
    sql = f"SELECT {columns} FROM runs WHERE {where} AND {RATED} ORDER BY started, run_id"
    return list(starmap(Rated, journal.database.query(sql, values)))


def latest_scores(journal: Journal, run_ids: Sequence[str]) -> dict[str, dict[str, bool]]:
    """For each score's name, whether each of these runs that has it passed."""
    query, is_score = journal.database.query, '%"source":"score"%'
    if len(run_ids) > SCAN_SHARE * query("SELECT count(*) FROM runs")[0][0]:
        rows = query(_SCORES, [is_score])
    else:
        batches = (query(f"{_SCORES} AND run_id IN ({places(ids)})", [is_score, *ids]) for ids in _batches(run_ids))
        rows = list(chain.from_iterable(batches))
    scores: dict[str, dict[str, bool]] = defaultdict(dict)
    wanted, decode = set(run_ids), msgspec.json.Decoder(_Score).decode
    for run_id, _, facts in sorted(rows, key=itemgetter(1)):
        if run_id in wanted and (score := decode(facts)).status in ("pass", "fail"):
            scores[score.check][run_id] = score.status == "pass"
    return dict(scores)


def starts_and_calls(journal: Journal, run_ids: Sequence[str]) -> dict[str, list[Stored]]:
    found: dict[str, list[Stored]] = {run_id: [] for run_id in run_ids}
    kinds = (Started.KIND, ModelCalled.KIND, ToolCalled.KIND)
    for ids in _batches(run_ids):
        sql = (
            "SELECT run_id, position, coalesce(length(content), 0), format, kind, facts FROM events "
            f"WHERE run_id IN ({places(ids)}) AND kind IN ({places(kinds)}) ORDER BY run_id, seq"
        )
        for run_id, position, size, *stored in journal.database.query(sql, [*ids, *kinds]):
            found[run_id].append(Stored(position, size, decode_event(*stored)))
    return found


def with_content(journal: Journal, positions: Sequence[int]) -> Iterator[tuple[int, Event]]:
    for batch in _batches(positions):
        sql = f"SELECT position, format, kind, facts, content FROM events WHERE position IN ({places(batch)})"
        yield from ((position, decode_event(*stored)) for position, *stored in journal.database.query(sql, batch))


def tasks_of(journal: Journal, run_ids: Sequence[str]) -> dict[str, str]:
    sql = "SELECT run_id, task FROM runs WHERE run_id IN ({})"
    return dict(row for ids in _batches(run_ids) for row in journal.database.query(sql.format(places(ids)), ids))


def _live(matching: RunFilter) -> tuple[str, list[object]]:
    return replace(matching, origin="live").as_sql()


def _batches(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + IDS_AT_ONCE] for start in range(0, len(values), IDS_AT_ONCE))
