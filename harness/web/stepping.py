"""A run's place among a filter's runs, newest first.

A step goes from the run's own time and id, never from its number. So it neither skips nor repeats a run when others
arrive or leave the filter, or when this one does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from harness.web.listing import Asked
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.journal.search import place_of, search

MOST_COUNTED = 500  # on each side


@dataclass(frozen=True)
class Position:
    previous: RunRow | None
    next: RunRow | None
    words: str


def first(journal: Journal, asked: Asked, past: RunRow | None = None) -> RunRow | None:
    return next(search(journal, asked.matching, asked.words, place_of(past) if past else None, at_once=1), None)


def position_of(journal: Journal, asked: Asked, row: RunRow) -> Position:
    def runs(past: tuple[int, str], newest_first: bool) -> Iterator[RunRow]:
        return search(journal, asked.matching, asked.words, past, newest_first, MOST_COUNTED + 1)

    newer = list(islice(runs(place_of(row), False), MOST_COUNTED + 1))
    older = list(islice(runs(place_of(row), True), MOST_COUNTED + 1))
    of_its_moment = takewhile(lambda each: each.started == row.started, runs((row.started + 1, ""), True))
    sides = f"{_counted(newer)} newer, {_counted(older)} older"
    if not any(each.run_id == row.run_id for each in of_its_moment):
        words = f"A run outside the filter: {sides}"
    elif max(len(newer), len(older)) > MOST_COUNTED:
        words = f"A run with {sides}" if len(newer) > MOST_COUNTED else f"Run {len(newer) + 1} of over {MOST_COUNTED}"
    else:
        words = f"Run {len(newer) + 1} of {len(newer) + 1 + len(older):,}"
    return Position(next(iter(newer), None), next(iter(older), None), words)


def _counted(runs: list[RunRow]) -> str:
    return f"over {MOST_COUNTED}" if len(runs) > MOST_COUNTED else str(len(runs))
