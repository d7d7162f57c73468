"""How far a judge's verdicts agree with people's on the same runs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from harness.statistics.rates import Interval, Rate


@dataclass(frozen=True)
class Agreement:
    runs: int
    agreed: int
    both_pass: int
    both_fail: int
    only_judge_passes: int
    only_people_pass: int
    interval: Interval  # of the share that agreed
    kappa: float | None  # Cohen's; None if both gave one and the same verdict throughout, which chance explains

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Agreement":
        """At least one pair: the judge's verdict, then a person's."""
        counts = Counter(pairs)
        both, neither = counts[True, True], counts[False, False]
        lenient, strict = counts[True, False], counts[False, True]
        runs, agreed = counts.total(), both + neither
        by_chance = (both + lenient) * (both + strict) + (neither + strict) * (neither + lenient)
        kappa = (agreed * runs - by_chance) / (runs**2 - by_chance) if by_chance < runs**2 else None
        return cls(runs, agreed, both, neither, lenient, strict, Rate(agreed / runs, runs).interval, kappa)
