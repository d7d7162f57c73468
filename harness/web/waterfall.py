"""A run's events as bars in time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.display.tree import Branch, nest
from harness_telemetry.events import Ended, Event, ModelCalled, Overflowed, Reduction, Started, ToolCalled

DEEPEST_INDENT = 5


@dataclass(frozen=True)
class Bar:
    event: Event
    depth: int
    left: float  # percent of its segment
    width: float

    @property
    def actor(self) -> str:
        """Whose time it is, which gives the colour."""
        match self.event:
            case Event(error=error) if error and not isinstance(self.event, Ended):
                return "fault"
            case ModelCalled():
                return "model"
            case ToolCalled():
                return "tool"
            case Reduction() | Overflowed():
                return "context"
        return "harness"


def waterfall(events: Sequence[Event]) -> list[Bar]:
    """Each segment has a scale of its own, since days may lie between them."""
    starts = [index for index, event in enumerate(events) if index == 0 or isinstance(event, Started)]
    return [bar for begin, end in zip(starts, [*starts[1:], None], strict=False) for bar in _bars(events[begin:end])]


def _bars(segment: Sequence[Event]) -> Iterator[Bar]:
    begin = min(event.started for event in segment)
    # A score may arrive long after the end, and must not squeeze the rest.
    root = next((event for event in segment if isinstance(event, Ended)), None)
    length = max((root.ended if root else max(event.ended for event in segment)) - begin, 1)

    def share(moment: int) -> float:
        return min(max(100 * (moment - begin) / length, 0), 100)

    def walk(branches: list[Branch], depth: int) -> Iterator[Bar]:
        for branch in branches:
            left, right = share(branch.event.started), share(branch.event.ended)
            yield Bar(branch.event, min(depth, DEEPEST_INDENT), round(left, 2), round(max(right - left, 0), 2))
            yield from walk(branch.children, depth + 1)

    return walk(nest(segment), 0)
