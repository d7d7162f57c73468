"""How often the canary's test errs, and how soon it finds a bad variant, for docs/statistics.md. All simulated.

python benchmarks/canary.py [TRIALS]
"""

import math
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.statistics.sequential import LEVEL, Draw, SequentialTest

RUNS = 10_000


@dataclass(frozen=True)
class Traffic:
    """The baseline's rate and the variant's share are functions of how much of the period has passed."""

    rate: Callable[[float], float] = lambda at: 0.9
    share: Callable[[float], float] = lambda at: 0.1
    harm: float = 0
    turns: int = 1  # of a conversation, on average; 30 are open at once
    together: float = 0.9  # the chance that a turn ends as its conversation's first did
    scored: float = 1

    def runs(self, dice: random.Random) -> Iterator[tuple[Draw, bool, str, str]]:
        talks: dict[int, tuple[str, float, float]] = {}
        for number in range(RUNS):
            at, seat = number / RUNS, dice.randrange(30)
            if seat not in talks or dice.random() < 1 / self.turns:
                talks[seat] = str(number) if self.turns > 1 else "", dice.random(), dice.random()
            name, lot, luck = talks[seat]
            draw = Draw(lot < self.share(at), self.share(at))
            luck = luck if dice.random() < self.together else dice.random()
            if dice.random() < self.scored:
                yield draw, luck < self.rate(at) - self.harm * draw.is_variant, name, str(number)


def drifting(at: float) -> float:
    return 0.7 + 0.25 * math.cos(at * 3 * math.pi)


def raised(at: float) -> float:
    return 0.1 if at < 0.5 else 0.5


EQUAL = {
    "Steady at 90%": Traffic(),
    "Steady at 50%, half of the traffic": Traffic(lambda at: 0.5, lambda at: 0.5),
    "Drifting between 95% and 45%": Traffic(drifting),
    "The share goes from 10% to 50% as an outage begins": Traffic(lambda at: 0.9 * (not 0.5 <= at < 0.6), raised),
    "Added halfway, drifting": Traffic(drifting, lambda at: 0.1 * (at > 0.5)),
    "Conversations of 20 turns that fail together, drifting, 10% then 50%": Traffic(drifting, raised, turns=20),
    "Conversations of 20 independent turns": Traffic(turns=20, together=0),
    "A score on a tenth of the runs, drifting, 10% then 50%": Traffic(drifting, raised, scored=0.1),
}
WORSE = {
    "90% against 50%": Traffic(harm=0.4),
    "90% against 0%": Traffic(harm=0.9),
    "94% against 65%": Traffic(lambda at: 0.94, harm=0.29),
    "90% against 80%": Traffic(harm=0.1),
    "90% against 85%": Traffic(harm=0.05),
}


def false_alarms(traffic: Traffic, trials: int) -> tuple[float, float]:
    """The shares of trials in which the variant is ever called different, and ever withdrawn."""
    different = withdrawn = 0
    for seed in range(trials):
        test, worse, better = SequentialTest(), False, False
        for run in traffic.runs(random.Random(seed)):
            test.add(*run)
            worse, better = worse or test.is_worse(LEVEL / 2), better or test.better.have_won(LEVEL / 2)
        different, withdrawn = different + (worse or better), withdrawn + worse
    return different / trials, withdrawn / trials


def runs_until_withdrawn(traffic: Traffic, seed: int) -> float:
    """The variant's own."""
    test, count = SequentialTest(), 0
    for run in traffic.runs(random.Random(seed)):
        test.add(*run)
        count += run[0].is_variant
        if test.is_worse(LEVEL / 2):
            return count
    return math.inf


def main(trials: int) -> None:
    print("| Equal variants | Ever called different | Ever withdrawn |\n|---|---|---|")
    for name, traffic in EQUAL.items():
        print("| {} | {:.1%} | {:.1%} |".format(name, *false_alarms(traffic, trials)), flush=True)
    print("\n| On a tenth of the traffic | Withdrawn | Median of its runs until then |\n|---|---|---|")
    for name, traffic in WORSE.items():
        counts = [runs_until_withdrawn(traffic, seed) for seed in range(trials)]
        print(f"| {name} | {sum(map(math.isfinite, counts)) / trials:.0%} | {statistics.median(counts):.0f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
