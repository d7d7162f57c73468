"""Tests a blame: forks with the suspect changed, beside forks with nothing changed."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

from harness.analysis.fork import Point, fork
from harness.analysis.stored_run import StoredRun
from harness.analysis.writes import WriteGuard, writes_after
from harness.model.model import Model
from harness.runtime.config import AgentConfig
from harness.runtime.job import new_id
from harness.variant import Variant
from harness_telemetry.events import ModelCalled, Reduction, ToolCalled, Trimmed
from harness_telemetry.vocabulary import TOOL_FAULTS, Outcome, Reason

LEVEL = 0.05
_LIMITS: dict[str, tuple[str, ...]] = {
    Reason.MAX_STEPS: ("max_steps",),
    Reason.TIMEOUT: ("deadline_seconds",),
    Reason.BUDGET: ("token_budget", "cost_budget"),
}


@dataclass(frozen=True)
class Remedy:
    step: int
    words: str = ""  # empty if there is nothing to change, so that only the control runs
    knobs: dict[str, Any] = field(default_factory=dict)
    redo: tuple[int, ...] = ()
    model: Model | None = None


@dataclass
class Arm:
    successes: int = 0
    runs: int = 0
    left_out: int = 0  # they needed a write that was not allowed
    run_ids: list[str] = field(default_factory=list)


def remedy_for(run: StoredRun, config: AgentConfig, other_model: Model | None) -> Remedy:
    events, state, verdict, suspect = run.events, run.state, run.termination, run.evidence or run.termination
    first = max(min(each.step for each in events if each.step or each is verdict), 1)
    step, variant = max(suspect.step, first), config.variant
    if verdict.rule == "thin_evidence" and (cut := state.progress.reduction) and cut.step >= first:
        suspect, step = cut, cut.step
    if other_model:
        return Remedy(step, f"the model {other_model.name}", model=other_model)
    if verdict.rule == "did_not_fit":
        knobs = Variant().model_dump(
            include={"result_cap", "read_on_demand", "reduce_at", "truncate_at", "on_overflow"}
        )
        return Remedy(step, "the default variant's ways of making room", knobs)
    if isinstance(suspect, Reduction):
        knobs = dict.fromkeys(("keep_turns", "reduce_at", "truncate_at", "context_budget"))
        knobs |= {"result_cap": "none"} if isinstance(suspect, Trimmed) and suspect.strategy == "cap" else {}
        return Remedy(step, "the cut undone", knobs)
    if isinstance(suspect, ToolCalled) and suspect.status in TOOL_FAULTS:
        return Remedy(step + 1, f"the call to {suspect.tool} run again", redo=(suspect.result_id,))
    if verdict.rule == "limit_cut_progress":
        knobs = {name: 2 * limit for name in _LIMITS[verdict.reason] if (limit := getattr(variant, name))}
        # A fork has a clock of its own, so only one from the start meets the deadline as the run did.
        at = first if verdict.reason == Reason.TIMEOUT else len(state.progress.steps) + 1
        return Remedy(at, f"{' and '.join(knobs)} doubled", knobs)
    if verdict.rule == "output_limit" and config.model.max_tokens:
        roomier = copy.copy(config.model)
        roomier.max_tokens = 2 * config.model.max_tokens
        return Remedy(step, "max_tokens doubled", model=roomier)
    return Remedy(step)


class Proof:
    def __init__(self, run: StoredRun, config: AgentConfig, remedy: Remedy, times: int) -> None:
        self.remedy, self.times = remedy, times
        self.point = Point.before_step(run, remedy.step)
        self.control, self.changed = Arm(), Arm()
        self._config = config

    @property
    def forks(self) -> int:
        return self.times * (2 if self.remedy.words else 1)

    def estimate(self) -> tuple[int, float | None]:
        """Tokens and dollars, if each fork spends as the run did from here, and on two requests at least."""
        later, whole = (
            [each for each in events if isinstance(each, ModelCalled)]
            for events in (self.point.after, (*self.point.before, *self.point.after))
        )
        sizes = [(each.input_tokens or each.estimated_tokens) + each.output_tokens for each in later or whole[-1:]]
        tokens, run = self.forks * max(sum(sizes), 2 * max(sizes, default=0)), self.point.run
        return tokens, tokens * run.cost / run.tokens if run.cost and run.tokens else None

    async def run(self, allows_writes: bool, **hooks: Any) -> None:
        remedy, guard = self.remedy, WriteGuard(writes_after(self.point), allows_new=False)
        unchanged = self._config if allows_writes else guard.around(self._config)
        changed = replace(
            unchanged, variant=unchanged.variant.replace(**remedy.knobs), model=remedy.model or unchanged.model
        )
        arms = [(self.control, unchanged, ()), (self.changed, changed, remedy.redo)][: self.forks // self.times]
        for arm, config, redo in arms * self.times:
            result = await fork(config, self.point, new_id(), {}, redo, **hooks)
            arm.run_ids.append(result.run_id)
            if result.run_id in guard.blocked or result.outcome == Outcome.PAUSED:
                arm.left_out += 1
            else:
                arm.runs += 1
                arm.successes += result.outcome == Outcome.SUCCESS

    def p_value(self) -> float:
        from scipy.stats import fisher_exact

        return float(fisher_exact([[a.successes, a.runs - a.successes] for a in (self.changed, self.control)]).pvalue)

    def is_settled(self) -> bool:
        return self._has_helped() and self.p_value() < LEVEL

    def conclusion(self) -> str:
        if self.is_settled():
            return f"That settles it: the change mends the run (p = {self.p_value():.2g})."
        if self.control.left_out or self.changed.left_out:
            return "That does not settle it: some forks needed a write or an approval. --allow-writes lets writes run."
        if self.control.successes == self.control.runs:
            return "That does not settle it: the failure did not come back, even with nothing changed."
        if not self.remedy.words:
            return "The failure comes back. To see whether another model mends it, give --model."
        if self._has_helped():
            return f"That does not settle it (p = {self.p_value():.2g}). More --times may."
        return "That does not settle it: the change did not help."

    def _has_helped(self) -> bool:
        return self.changed.successes * self.control.runs > self.control.successes * self.changed.runs
