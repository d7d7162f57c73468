"""What the journal says so far about one variant against the first: a fold over events, small enough to store."""

import hashlib
import time

from msgspec import Struct, field

from harness.statistics.sequential import Draw, SequentialTest
from harness.variant import Variant
from harness_telemetry.events import Checked, Ended, RolledBack, Started
from harness_telemetry.journal.canaries import News
from harness_telemetry.vocabulary import Outcome

MOST_CLUSTERS = 2000  # remembered by each test
MOST_SCORES = 20
UNFINISHED_SECONDS = 900  # an older run without an ending has probably lost its process
_RATED = (Outcome.SUCCESS, Outcome.PARTIAL, Outcome.FAILURE)


def key_of(variant: Variant) -> str:
    """As in a start's `shares`."""
    return f"{variant.name}@{variant.fingerprint}"


def name_in(key: str) -> str:
    return key.partition("@")[0]


class Evidence(Struct):
    baseline: str  # keys
    variant: str
    position: int = 0  # in the journal
    outcomes: SequentialTest = field(default_factory=SequentialTest)
    scores: dict[str, SequentialTest] = {}
    unfinished: dict[str, tuple[Draw, str, int]] = {}  # by run: its draw, cluster and start

    def fold(self, news: News) -> None:
        old, new, event = news.shares.get(self.baseline), news.shares.get(self.variant), news.event
        if not (old and new and news.variant in (name_in(self.baseline), name_in(self.variant))):
            return
        draw = Draw(news.variant == name_in(self.variant), new / (old + new))
        run, cluster = _hashed(news.run_id), news.conversation and _hashed(f"/{news.conversation}")
        if isinstance(event, Started):
            self.unfinished[run] = draw, cluster, event.started
        elif isinstance(event, Ended):
            self.unfinished.pop(run, None)
            if event.counted and event.outcome in _RATED:
                _add(self.outcomes, news, draw, event.outcome == Outcome.SUCCESS, cluster)
        elif isinstance(event, Checked) and event.is_score:
            if event.check not in self.scores and len(self.scores) < MOST_SCORES:
                self.scores[event.check] = SequentialTest()
            if test := self.scores.get(event.check):
                _add(test, news, draw, event.status == "pass", cluster or run)

    def verdict(self, level: float) -> RolledBack | None:
        """Outcomes get half of `level`. Scores get 1/2, 1/6, 1/12... of the other half, in the order they appeared."""
        oldest = time.time_ns() - UNFINISHED_SECONDS * 10**9
        self.unfinished = {run: each for run, each in self.unfinished.items() if each[2] > oldest}
        if self.outcomes.is_worse(level / 2, (each[:2] for each in self.unfinished.values())):
            return self._event(self.outcomes, "")
        for place, (name, test) in enumerate(self.scores.items(), 1):
            if test.is_worse(level / 2 / place / (place + 1)):
                return self._event(test, name)
        return None

    def _event(self, test: SequentialTest, score: str) -> RolledBack | None:
        (old, new), (of_old, of_new) = test.rates, test.sizes
        if new >= old:  # as when only one side has results
            return None
        name, _, fingerprint = self.variant.partition("@")
        baseline, did = name_in(self.baseline), f"passed the score {score}" if score else "succeeded"
        return RolledBack(
            note=f"{name} was withdrawn: it {did} in {new:.0%} of {of_new:,} runs or conversations, "
            f"against {old:.0%} of {of_old:,} under {baseline}, which now has its traffic.",
            fingerprint=fingerprint,
            baseline=baseline,
            score=score,
            rate=new,
            baseline_rate=old,
            trials=of_new,
            baseline_trials=of_old,
        )


def _add(test: SequentialTest, news: News, draw: Draw, passed: bool, cluster: str) -> None:
    if news.parent_run and cluster not in test.clusters and len(test.clusters) >= MOST_CLUSTERS:
        return  # its conversation may have been counted and let go
    test.add(draw, passed, cluster, _hashed(news.run_id))
    if len(test.clusters) > MOST_CLUSTERS:
        del test.clusters[next(iter(test.clusters))]


def _hashed(name: str) -> str:
    """Evidence outlives `forget`, so it holds no names."""
    return hashlib.blake2b(name.encode(), digest_size=6).hexdigest()
