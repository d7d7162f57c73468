"""Reads the runs that match, newest first, a page at a time."""

import heapq
import re
from collections.abc import Iterable, Iterator
from typing import Any

from harness_telemetry.events import Ended
from harness_telemetry.journal import words as index
from harness_telemetry.journal.errors import JournalBusy, JournalError
from harness_telemetry.journal.filters import RunFilter
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.store import Journal

PAGE = 200

# The index stops short of a commit that is under way, though later ones may have ended runs.
_ENDED_SINCE = f"SELECT run_id FROM events WHERE position > ? AND kind = '{Ended.KIND}'"
# A release that has no index forgets a run and leaves its words, until the next `forget` or `prune`.
_INDEXED = f"forgotten = 0 AND outcome <> '' AND run_id NOT IN ({_ENDED_SINCE})"
_UNINDEXED = f"run_id IN (SELECT run_id FROM runs WHERE outcome = '' UNION ALL {_ENDED_SINCE})"

Place = tuple[int, str]  # in the order of runs


def search(
    journal: Journal,
    matching: RunFilter,
    words: set[str],
    past: Place | None = None,
    newest_first: bool = True,
    at_once: int = PAGE,
) -> Iterator[RunRow]:
    """Each of the words must be in the run. Runs not yet indexed are read for them, as all are if read-only."""
    where, values = matching.as_sql()
    sign, order, edge = ("<", "DESC", 2**63 - 1) if newest_first else (">", "ASC", -1)
    rest = f"started {sign}= ? AND (started {sign} ? OR run_id {sign} ?) ORDER BY started {order}, run_id {order}"

    def read(test: str, *terms: Any) -> Iterator[RunRow]:
        last, sql = past or (edge, ""), f"{where} AND {test} AND {rest} LIMIT ?"
        while True:
            yield from (page := journal.select(sql, *values, *terms, last[0], *last, at_once))
            if len(page) < at_once:
                return
            last = place_of(page[-1])

    if not words or (position := _indexed_to(journal)) is None:
        return _having(journal, words, read("TRUE"))
    test, terms = index.matching(journal.database, words)
    indexed = read(f"{_INDEXED} AND {test}", position, terms)
    return heapq.merge(indexed, _having(journal, words, read(_UNINDEXED, position)), key=place_of, reverse=newest_first)


def count_matches(journal: Journal, matching: RunFilter, words: set[str], most: int) -> int | None:
    """None if there are more than `most`, or if there is no index to count them in."""
    if (position := _indexed_to(journal)) is None:
        return None
    (where, values), (test, terms) = matching.as_sql(), index.matching(journal.database, words)
    sql = f"SELECT count(*) FROM (SELECT 1 FROM runs WHERE {where} AND {_INDEXED} AND {test} LIMIT ?) found"
    total: int = journal.database.query(sql, [*values, position, terms, most + 1])[0][0]
    total += sum(1 for _ in _having(journal, words, journal.select(f"{where} AND {_UNINDEXED}", *values, position)))
    return total if total <= most else None


def place_of(run: RunRow) -> Place:
    return run.started, run.run_id


def by_id(journal: Journal, name: str, limit: int) -> list[RunRow]:
    """The run with this id, or those whose id starts so, or those of this trace."""
    if run := journal.get(name):
        return [run]
    if not re.fullmatch(r"\S{6,200}", name):
        return []
    if re.fullmatch("[0-9a-f]{32}", name) and (traced := journal.select("trace_id = ? LIMIT ?", name, limit)):
        return traced
    among = "SELECT run_id FROM runs WHERE substr(run_id, 1, ?) = ? LIMIT ?"
    return journal.select(f"run_id IN ({among})", len(name), name, limit)


def _having(journal: Journal, words: set[str], runs: Iterable[RunRow]) -> Iterator[RunRow]:
    return (run for run in runs if not words or words <= index.words_of(journal.events(run.run_id)))


def _indexed_to(journal: Journal) -> int | None:
    try:
        if not journal.database.is_read_only:
            return index.update_index(journal.database)
    except JournalBusy:
        raise
    except JournalError:  # as for a role that may not create a table
        pass
    return None
