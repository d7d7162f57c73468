"""A live comparison's interval over time, as shares of a plot's width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from harness.evals.report import points
from harness.evals.watching import Look

_REACHES = (0.05, 0.1, 0.2, 0.5, 1)


@dataclass(frozen=True)
class Mark:
    look: Look
    at: datetime
    x: float
    top: float
    middle: float
    bottom: float
    verdict: str


@dataclass(frozen=True)
class Narrowing:
    marks: list[Mark]
    lines: list[tuple[float, str]]

    @property
    def band(self) -> str:
        corners = [(each.x, each.top) for each in self.marks] + [(each.x, each.bottom) for each in self.marks[::-1]]
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in corners)


def narrowing(looks: Sequence[Look]) -> Narrowing:
    """The looks are evenly spaced, since each has twice the runs of the one before."""
    furthest = max(abs(end) for each in looks for end in each.interval)
    reach = next((each for each in _REACHES if each >= furthest), 1)

    def height(difference: float) -> float:
        return round(50 - 50 * difference / reach, 2)

    marks = []
    for place, look in enumerate(looks):
        low, high = look.interval
        verdict = "better" if low > 0 else "worse" if high < 0 else "inconclusive"
        at, x = datetime.fromisoformat(look.at).astimezone(), round(100 * (place + 0.5) / len(looks), 2)
        marks.append(Mark(look, at, x, height(high), height(look.difference), height(low), verdict))
    levels = [reach * step / 2 for step in range(-2, 3)]
    return Narrowing(marks, [(height(each), points(each) if each else "0") for each in levels])
