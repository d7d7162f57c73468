"""One suspect put to the test: forks with it changed, beside forks with nothing changed."""

import math
from dataclasses import dataclass, field

from harness.analysis.fork import Point
from harness.analysis.suspects import Remedy
from harness.statistics.distributions import fisher_p_value
from harness_telemetry.events import ModelCalled

LEVEL = 0.05
FEWEST_FORKS = 2  # before a change is given up
SHARE_BEFORE_GIVING_UP = 0.4


@dataclass
class Arm:
    successes: int = 0
    runs: int = 0
    left_out: int = 0  # they needed a write that was not allowed
    run_ids: list[str] = field(default_factory=list)


@dataclass
class Trial:
    remedy: Remedy
    point: Point
    control: Arm  # shared by the trials of one point
    changed: Arm = field(default_factory=Arm)
    mended: list[str] = field(default_factory=list)  # the changed forks that succeeded
    failed: list[str] = field(default_factory=list)
    doubt: str = ""  # why its success would not show who was at fault

    def tokens_of_a_fork(self) -> int:
        """If it spends as the run did from here, and on two requests at least. With more room, as the whole run did."""
        later, whole = (
            [each for each in events if isinstance(each, ModelCalled) and not each.is_judging]
            for events in (self.point.after, (*self.point.before, *self.point.after))
        )
        calls = whole if self.remedy.kind in ("limit", "unstuck") else later or whole[-1:]
        sizes = [(each.input_tokens or each.estimated_tokens) + each.output_tokens for each in calls]
        return max(sum(sizes), 2 * max(sizes, default=0))

    def has_helped(self) -> bool:
        return self.changed.successes * self.control.runs > self.control.successes * self.changed.runs

    def is_hopeless(self, times: int) -> bool:
        enough = max(FEWEST_FORKS, math.ceil(SHARE_BEFORE_GIVING_UP * times))
        return min(self.changed.runs, self.control.runs) >= enough and not self.has_helped()

    def is_clear_cut(self) -> bool:
        """Every fork with the change succeeded, and none without."""
        return self.has_helped() and self.changed.successes == self.changed.runs and not self.control.successes

    def p_value(self, among: int) -> float:
        """Fisher's exact test that the change helps, times the number of changes that might have (Bonferroni)."""
        changed, control = ((each.successes, each.runs - each.successes) for each in (self.changed, self.control))
        return min(among * fisher_p_value(changed, control, one_sided=True), 1)
