"""Weighs a trait of runs, such as "had the new prompt", as an explanation of a fall.

A set of sampled runs is an integer with one bit for each, since thousands of sets are compared.
Weights are log-likelihood ratios.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeVar

from harness.analysis.changes.report import Kind, Suspect
from harness.analysis.changes.sample import Sampled
from harness.statistics.onset import Count, best_step, evidence, sigmas

T = TypeVar("T", bound=Hashable)

SLACK = 5  # by chance, the best-fitting onset seldom beats the true one by more than this
CLEAR_SIGMAS = 3
AS_BEFORE_SIGMAS = 3
NEARLY_ALL = 0.95


@dataclass
class Lead:
    """A suspect, with what its rank depends on."""

    suspect: Suspect
    runs: int  # those that have its trait
    known: int  # those that could have it
    gain: float  # how much better it tells failures from successes than the onset alone does
    doubt: float = 0  # taken off its rank
    begins: int | None = None  # among all the runs
    symptom_of: tuple[Kind, ...] = ()  # the kinds that could bring it about
    seqs: dict[int, int] = field(default_factory=dict)  # for a trait of calls: where each run first shows it
    group: int = 0  # for a group that began to fail: all its runs
    needs_proof: bool = False  # it counts as a cause of another lead only if it beats timing alone


class Contrast:
    def __init__(self, sample: list[Sampled], failed: Sequence[bool], onset: int) -> None:
        self.sample, self.onset, self._totals = sample, onset, [0, *accumulate(failed)]
        self.all = (1 << len(sample)) - 1
        self.failed = self.where(lambda run: failed[run.place])
        self.after = self.where(lambda run: run.place >= onset)

    def where(self, test: Callable[[Sampled], object]) -> int:
        return set_of(index for index, run in enumerate(self.sample) if test(run))

    def sides(self, runs: int, known: int) -> tuple[Count, Count]:
        """How many have a trait, before and after."""
        return split(runs, self.after, known)

    def grew(self, runs: int, known: int) -> bool:
        return sigmas(*self.sides(runs, known)) >= CLEAR_SIGMAS

    def gain(self, runs: int, known: int) -> float:
        return evidence(*split(self.failed, runs, known)) - evidence(*split(self.failed, self.after, known))

    def weigh(self, runs: int, known: int) -> float | None:
        """The trait's gain, or None if it does not go with the failures."""
        if is_switch(runs, known):
            gain = self.gain_at(self.begins(runs, known))  # every run can help to date it
        elif sigmas(*split(self.failed, runs, known)) >= CLEAR_SIGMAS:
            gain = self.gain(runs, known)
        else:
            return None
        return gain if gain >= -SLACK else None

    def rest_is_as_before(self, runs: int, known: int) -> bool:
        rest, (first, _) = known & ~runs, beginning(runs, known)
        since = self.after >> first << first
        return sigmas(count(self.failed, rest & ~self.after), count(self.failed, rest & since)) < AS_BEFORE_SIGMAS

    def gain_at(self, place: int) -> float:
        """Of another onset, over all the runs."""
        whole = Count(self._totals[-1], len(self._totals) - 1)
        other, own = (Count(self._totals[at], at) for at in (place, self.onset))
        return evidence(other, whole.without(other)) - evidence(own, whole.without(own))

    def begins(self, runs: int, known: int) -> int:
        return self.sample[beginning(runs, known)[0]].place

    def outcomes(self, runs: int, known: int) -> str:
        others, these = split(self.failed, runs, known)
        return f"Of those runs {these.share:.0%} failed, against {others.share:.0%} of the others."


def set_of(indexes: Iterable[int]) -> int:
    return sum(1 << index for index in indexes)


def members(runs: int) -> list[int]:
    return [index for index, bit in enumerate(reversed(f"{runs:b}")) if bit == "1"]


def by_trait(traits: Mapping[int, Iterable[T]]) -> dict[T, int]:
    runs: dict[T, int] = defaultdict(int)
    for index, of_run in traits.items():
        for trait in of_run:
            runs[trait] |= 1 << index
    return runs


def count(runs: int, among: int) -> Count:
    return Count((runs & among).bit_count(), among.bit_count())


def split(runs: int, by: int, known: int) -> tuple[Count, Count]:
    return count(runs, known & ~by), count(runs, known & by)


def is_switch(runs: int, known: int) -> bool:
    """Whether no run had a trait up to some point, and nearly all have had it since."""
    first, _ = beginning(runs, known)
    later = known >> first << first
    return count(runs, later).share >= NEARLY_ALL and not runs & known & ~later


def beginning(runs: int, known: int) -> tuple[int, float]:
    """The sampled run from which a trait is commoner, and the evidence for that."""
    indexes = members(known)
    strength, at = best_step([bool(runs >> index & 1) for index in indexes])
    return indexes[at], strength
