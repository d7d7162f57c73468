"""A bounded sample of the runs on both sides of an onset, with what each was given and what its calls did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from harness_telemetry.events import Event, ModelCalled, Started, ToolCalled
from harness_telemetry.journal import Journal, RunRow, history
from harness_telemetry.journal.history import Rated, Stored

RUNS_A_SIDE = 700
FEWEST_A_SIDE = 50
STEPS_A_SIDE = 5000
START_BYTES = 20_000_000
RESULT_BYTES = 3_000_000


@dataclass
class Sampled:
    place: int  # among all the runs
    row: Rated
    task: str = ""
    start: Started | None = None
    has_content: bool = False  # of its start; not if the run was forgotten, or the budget ran out
    chats: list[ModelCalled] = field(default_factory=list)
    calls: list[ToolCalled] = field(default_factory=list)  # those whose result was read have `messages`


def read_sample(journal: Journal, rows: Sequence[Rated], onset: int) -> list[Sampled]:
    """Half of each side is next to the onset, which dates a change. The rest is spread evenly."""
    steps = sum(row.steps for row in rows) / len(rows)
    size = max(min(RUNS_A_SIDE, int(STEPS_A_SIDE / (steps or 1))), FEWEST_A_SIDE)
    sides = _choose(range(onset - 1, -1, -1), size), _choose(range(onset, len(rows)), size)
    nearest_first = [place for pair in zip_longest(*sides) for place in pair if place is not None]
    ids = [rows[place].run_id for place in nearest_first]
    stored, tasks = history.starts_and_calls(journal, ids), history.tasks_of(journal, ids)
    wanted = _within(START_BYTES, map(_last_start, stored.values()))
    wanted += _within(RESULT_BYTES, map(_telling_results, stored.values()))
    whole = dict(history.with_content(journal, wanted))
    runs = [Sampled(place, rows[place], tasks.get(rows[place].run_id, "")) for place in sorted(nearest_first)]
    return [_filled(run, stored[run.row.run_id], whole) for run in runs]


def read_setups(journal: Journal, rows: Sequence[RunRow]) -> list[Sampled]:
    """What these few runs were given, without their results."""
    stored = history.starts_and_calls(journal, [row.run_id for row in rows])
    whole = dict(history.with_content(journal, _within(START_BYTES, map(_last_start, stored.values()))))
    return [_filled(Sampled(0, Rated.of(row)), stored[row.run_id], whole) for row in rows]


def _filled(run: Sampled, events: list[Stored], whole: dict[int, Event]) -> Sampled:
    for position, _, bare in events:
        event = whole.get(position, bare)
        if isinstance(event, Started) and event.policy:
            run.start, run.has_content = event, position in whole
        elif isinstance(event, ModelCalled) and event.purpose == "act":
            run.chats.append(event)
        elif isinstance(event, ToolCalled):
            run.calls.append(event)
    return run


def _choose(places: range, size: int) -> list[int]:
    near, far = places[: size // 2], places[size // 2 :]
    return [*near, *far[:: -(-len(far) // (size // 2)) or 1]]


def _last_start(events: list[Stored]) -> list[Stored]:
    return [each for each in events if isinstance(each.event, Started) and each.event.policy][-1:]


def _telling_results(events: list[Stored]) -> list[Stored]:
    """Each tool's first two results and its last."""
    by_tool: dict[str, list[Stored]] = {}
    for each in events:
        if isinstance(each.event, ToolCalled) and each.event.status in ("ok", "refused"):
            by_tool.setdefault(each.event.tool, []).append(each)
    return [each for results in by_tool.values() for each in results[:2] + results[2:][-1:]]


def _within(budget: int, runs: Iterable[list[Stored]]) -> list[int]:
    """No one event may use up the budget."""
    positions, largest = [], budget // 30
    for events in runs:
        for position, size, _ in events:
            if 0 < size <= min(largest, budget):
                positions.append(position)
                budget -= size
    return positions
