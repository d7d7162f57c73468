"""A success rate and its interval. Runs come in clusters, since the repeats of one task are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import NamedTuple

LEVEL = 0.05
Z = NormalDist().inv_cdf(1 - LEVEL / 2)

Interval = tuple[float, float]


class Cluster(NamedTuple):
    successes: int
    runs: int


@dataclass(frozen=True)
class Rate:
    share: float
    weight: float  # the number of independent runs that would say as much

    @classmethod
    def of(cls, clusters: Sequence[Cluster]) -> "Rate":
        runs = sum(each.runs for each in clusters)
        share = sum(each.successes for each in clusters) / runs
        if share in (0, 1) or len(clusters) in (1, runs):
            return cls(share, len(clusters))
        spread = sum((each.successes - share * each.runs) ** 2 for each in clusters) / runs**2
        return cls(share, min(share * (1 - share) / spread, runs) if spread else runs)

    @property
    def interval(self) -> Interval:
        """Wilson's, with the weight for the number of runs."""
        share, pull = self.share, Z**2 / self.weight
        reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return min(max(low, 0), share), max(min(high, 1), share)


def pass_every_time(clusters: Sequence[Cluster], k: int) -> float | None:
    """pass^k: the chance that k runs of one task all succeed."""
    shares = [math.comb(each.successes, k) / math.comb(each.runs, k) for each in clusters if each.runs >= k]
    return fmean(shares) if shares else None
