"""Chooses the variant that a run goes under."""

import asyncio
import math
import os
import random
from collections.abc import Mapping
from concurrent import futures
from functools import partial
from typing import Any

from harness.errors import UsageError
from harness.runtime.config import AgentConfig
from harness.runtime.evidence import key_of, name_in
from harness.runtime.job import Job
from harness.runtime.lookout import PATIENCE_SECONDS, Lookout
from harness.runtime.rollback import Rollback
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
    def __init__(self, config: AgentConfig, weights: dict[Variant, float], rollback: bool = False) -> None:
        if not isinstance(rollback, bool):
            raise UsageError(f"rollback is True or False, not {rollback!r}.")
        if rollback and len(weights) < 2:
            raise UsageError('rollback needs variants that share traffic, such as variant={"default": 9, new: 1}.')
        if rollback and not config.sinks.journal:
            raise UsageError("rollback works through the journal, which is switched off.")
        self.weights = weights
        self._configs = {each.name: config.under(each) for each in weights}
        self.first = next(iter(self._configs.values()))
        for each in self._configs.values():
            each.declare_metrics()
        total = sum(weights.values())
        self._shares = {key_of(each): weight / total for each, weight in weights.items()} if len(weights) > 1 else {}
        self._lookout = Lookout(partial(Rollback, config.name, list(self._shares), config.sinks)) if rollback else None

    def route(self, job: Job) -> AgentConfig:
        """Not for an event loop's thread: with rollback, it may wait a moment for the journal."""
        if len(self._configs) == 1:
            return self.first
        drawn = self._draw(job)
        if look := self._look_before(drawn):
            futures.wait([look], PATIENCE_SECONDS)
        return self._send(job, drawn)

    async def route_async(self, job: Job) -> AgentConfig:
        if len(self._configs) == 1:
            return self.first
        drawn = self._draw(job)
        if look := self._look_before(drawn):
            await asyncio.wait([asyncio.wrap_future(look)], timeout=PATIENCE_SECONDS)
        return self._send(job, drawn)

    def _draw(self, job: Job) -> str:
        """It is seeded, so that every process gives a conversation the same variant. No withdrawal changes it."""
        dice = random.Random(f"{self.first.name}/{job.conversation or job.run_id}")
        return dice.choices(list(self._shares), list(self.weights.values()))[0]

    def _look_before(self, drawn: str) -> futures.Future[None] | None:
        if not self._lookout:
            return None
        is_on_trial = name_in(drawn) != self.first.variant.name and drawn not in self._lookout.rollback.withdrawn
        return self._lookout.ask(is_urgent=is_on_trial)

    def _send(self, job: Job, drawn: str) -> AgentConfig:
        """The job takes the odds along, since a comparison is only fair if it knows them."""
        withdrawn = self._lookout.rollback.withdrawn if self._lookout else frozenset()
        job.shares = {key: share for key, share in self._shares.items() if key not in withdrawn}
        job.shares[next(iter(self._shares))] += sum(share for key, share in self._shares.items() if key in withdrawn)
        return self.first if drawn in withdrawn else self._configs[name_in(drawn)]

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
