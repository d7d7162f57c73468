"""The five cases, and the least that ours must reach in each."""

from dataclasses import dataclass, replace
from typing import Literal, Self


@dataclass(frozen=True)
class Case:
    name: str
    figure: Literal["cpu", "rate", "start"]
    steps: int  # tool calls in a task; the model is called once more, for the answer
    tasks: int
    rounds: int
    lead: float  # how many times better than the faster peer
    at_once: int = 1
    delay_ms: int = 0
    warm_up: int = 3
    megabytes: int | None = None
    too_slow: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return {
            "cpu": f"CPU ms a step, {self.steps} steps",
            "rate": f"Tasks/s, {self.at_once:,} at once, {self.steps} steps, {self.delay_ms} ms a reply",
            "start": f"Seconds from start to exit, one task of {self.steps} steps",
        }[self.figure]

    def tiny(self) -> Self:
        at_once = min(self.at_once, 4)
        return replace(self, steps=min(self.steps, 12), tasks=at_once, at_once=at_once, rounds=1)


CASES = {
    case.name: case
    for case in (
        Case("steps10", "cpu", steps=10, tasks=30, rounds=7, lead=3.5),
        Case("steps100", "cpu", steps=100, tasks=3, rounds=5, lead=12),
        Case("crowd200", "rate", steps=5, tasks=400, rounds=3, lead=3.5, at_once=200, delay_ms=100),
        Case(
            "crowd1000",
            "rate",
            steps=5,
            tasks=1000,
            rounds=1,
            lead=4,
            at_once=1000,
            delay_ms=100,
            megabytes=250,
            too_slow=("pydantic-ai",),
        ),
        Case("start", "start", steps=5, tasks=1, rounds=5, lead=2, warm_up=0),
    )
}
