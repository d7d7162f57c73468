"""Chooses the variant that a run goes under."""

import math
import os
import random
from collections.abc import Mapping
from typing import Any

from harness.errors import UsageError
from harness.runtime.config import AgentConfig
from harness.runtime.job import Job
from harness.variant import INSTRUCTIONS_DIGEST, Variant
from harness_telemetry.events import Started
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.vocabulary import Reason

VariantName = Variant | str | os.PathLike[str]

_LIMITS = ("max_steps", "deadline_seconds", "token_budget", "cost_budget")
# The values that ended such a run would end it again, so whoever resumes it means it to have today's.
_ENDED_BY_POLICY = (
    *(Reason.MAX_STEPS, Reason.BUDGET, Reason.TIMEOUT, Reason.STUCK),
    *(Reason.CONTEXT_EXHAUSTED, Reason.CHECK_FAILED, Reason.INVALID_OUTPUT),
)


class Router:
    def __init__(self, config: AgentConfig, weights: dict[Variant, float]) -> None:
        self.weights = weights
        self._configs = {each.name: config.under(each) for each in weights}
        self.first = next(iter(self._configs.values()))
        for each in self._configs.values():
            each.declare_metrics()

    def route(self, job: Job) -> AgentConfig:
        """The draw is seeded, so that every process gives a conversation the same variant."""
        if len(self._configs) == 1:
            return self.first
        dice = random.Random(f"{self.first.name}/{job.conversation or job.run_id}")
        return dice.choices(list(self._configs.values()), list(self.weights.values()))[0]

    def route_again(self, journal: Journal, row: RunRow) -> AgentConfig:
        """A resumed run keeps its recorded values, but for the limits that its variant has had raised since."""
        named = self._configs.get(row.variant)
        starts = [each for _, each in journal.facts_of([row.run_id], [Started.KIND]) if isinstance(each, Started)]
        start = next((each for each in reversed(starts) if each.policy), None)
        if not start or row.reason in _ENDED_BY_POLICY:
            return named or self.first
        if INSTRUCTIONS_DIGEST in (start.policy or {}):  # the text is content, which facts lack
            start = next(e for e in reversed(journal.events(row.run_id)) if isinstance(e, Started) and e.policy)
        recorded = (named or self.first).recorded_variant(start)
        if named:
            limits = {name: (getattr(recorded, name), getattr(named.variant, name)) for name in _LIMITS}
            recorded = recorded.replace(**{name: None if None in both else max(both) for name, both in limits.items()})
        return named if named and named.variant == recorded else self.first.under(recorded)


def weights_of(given: VariantName | Mapping[Any, float]) -> dict[Variant, float]:
    pairs = given.items() if isinstance(given, Mapping) else [(given, 1)]
    weights = {each if isinstance(each, Variant) else Variant.load(each): weight for each, weight in pairs}
    are_numbers = all(isinstance(each, int | float) and 0 <= each < math.inf for each in weights.values())
    if not (are_numbers and any(weights.values())):
        raise UsageError("The weights of variants must be numbers of 0 or more, and one must be above 0.")
    if len({each.name for each in weights}) < len(pairs):
        raise UsageError("Variants that share traffic need names of their own.")
    return weights
