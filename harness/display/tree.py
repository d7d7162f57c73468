"""The shape of a run: its events as a tree, and the context's fill step by step."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness_telemetry.events import Event, ModelCalled, Reduction, Trimmed


@dataclass(frozen=True)
class Branch:
    event: Event
    children: list["Branch"]


def nest(events: Sequence[Event]) -> list[Branch]:
    """Events as a tree, in the order in which they began. One whose parent never ended stands at the top."""
    spans = {event.span_id for event in events if event.span_id}
    under: defaultdict[str | None, list[Event]] = defaultdict(list)
    for event in sorted(events, key=lambda event: (event.started, event.seq)):
        under[event.parent_id if event.parent_id in spans else None].append(event)

    def branches(parent: str | None) -> list[Branch]:
        return [Branch(event, branches(event.span_id)) for event in under.pop(parent, [])]

    return branches(None)


@dataclass(frozen=True)
class Fill:
    step: int
    fill: float
    tokens: int
    after: tuple[str, ...]  # the reductions since the request before


def fill_by_step(events: Sequence[Event]) -> list[Fill]:
    """How full each step's request was. Empty if the window is unbounded."""
    fills, reductions = [], []
    for event in events:
        if isinstance(event, Reduction):
            reductions.append(event.strategy if isinstance(event, Trimmed) else "summary")
        elif isinstance(event, ModelCalled) and event.fill and event.status in ("ok", "overflow"):
            fills.append(Fill(event.step, event.fill, event.estimated_tokens, tuple(dict.fromkeys(reductions))))
            reductions = []
    return fills
