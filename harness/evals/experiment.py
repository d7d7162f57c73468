"""Runs every task under every variant. A run's id is a digest of all that shapes it, so none is paid for twice."""

import asyncio
import hashlib
import inspect
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness.agent import Agent, router_of
from harness.errors import UsageError
from harness.evals.faults import Faults
from harness.evals.suite import Case
from harness.evals.trials import Trial, trials_of
from harness.runtime.config import AgentConfig
from harness.runtime.job import new_job
from harness.runtime.runner import run_job
from harness.variant import Variant
from harness_telemetry.journal import Journal, JournalError, RunRow
from harness_telemetry.journal.endings import DIED
from harness_telemetry.vocabulary import Blame, Outcome

MOST_RUNS = 1_000_000
HOPELESS_AFTER = 20  # runs, if the model has answered none of them


@dataclass(slots=True)
class _Slot:
    case: Case
    config: AgentConfig
    repeat: int
    run_id: str
    finished: RunRow | None = None


class Experiment:
    def __init__(
        self,
        agent: Agent,
        cases: Sequence[Case],
        variants: Sequence[Variant],
        repeats: int = 1,
        faults: Faults | None = None,
        name: str = "",
        retries_outages: bool = False,
        agents_file: str | None = None,
    ) -> None:
        if len(cases) * len(variants) * repeats > MOST_RUNS:
            raise UsageError(f"Tasks times variants times repeats can be at most {MOST_RUNS:,}.")
        config = router_of(agent).first
        if not (journal := config.sinks.journal):
            raise UsageError("A comparison keeps its runs in the journal, which is switched off.")
        if faults and not config.mcp_servers:  # whose tools are not known yet
            faults.check_tools(config.tools)
        self._journal: Journal = journal
        self._faults, self._name = faults, name
        self._digest = _digest(_identity(config), _file_digest(agents_file), faults, name)
        self._slots = list(self._plan(agent, cases, variants, repeats))
        self._has_answered = any(_was_answered(each.finished) for each in self._slots)
        for slot in self._slots:
            if slot.finished and slot.finished.blame == Blame.SYSTEM and (retries_outages or not self._has_answered):
                slot.run_id, slot.finished = _next_attempt(slot.run_id), None
        self.size, self.reused = len(self._slots), self.finished

    @property
    def finished(self) -> int:
        return sum(bool(each.finished) for each in self._slots)

    async def run(self, concurrency: int, launch: dict[str, Any] | None, on_run: Callable[[], None]) -> list[Trial]:
        waiting, outages = (each for each in self._slots if not each.finished), 0

        async def work() -> None:
            nonlocal outages
            for slot in waiting:
                slot.finished = await self._run_slot(slot, launch)
                self._has_answered |= _was_answered(slot.finished)
                outages += slot.finished.blame == Blame.SYSTEM
                if not self._has_answered and outages >= min(HOPELESS_AFTER, self.size):
                    raise UsageError(f"The model answered no run, so the comparison stopped. {slot.finished.cause}")
                on_run()

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return trials_of(self._journal, [(each.case.id, each.finished) for each in self._slots if each.finished])

    def _plan(self, agent: Agent, cases: Sequence[Case], variants: Sequence[Variant], repeats: int) -> Iterator[_Slot]:
        """Interleaved, and shuffled, so that neither the time of day nor a warm cache favours a variant."""
        configs = [router_of(agent.replace(variant=each)).first for each in variants]
        dice = random.Random(0)
        for repeat in range(1, repeats + 1):
            for case in dice.sample(cases, len(cases)):
                of_task = _digest(
                    self._digest, sorted(case.row.items()), _code(case.grade if "check" in case.row else None), repeat
                )
                for config in dice.sample(configs, len(configs)):
                    run_id = f"{_digest(of_task, config.variant.name, config.variant.fingerprint)}-1"
                    yield _Slot(case, config, repeat, *self._latest_attempt(run_id))

    def _latest_attempt(self, run_id: str) -> tuple[str, RunRow | None]:
        """An interrupted run is begun again. Resumed, it would no longer be like the others."""
        latest = None
        while found := self._journal.get(run_id):
            latest, run_id = found, _next_attempt(run_id)
        if latest and latest.alive:
            raise UsageError(f"Another process is at work on this comparison, with run {latest.run_id}.")
        if latest and latest.outcome not in ("", Outcome.CANCELLED) and latest.cause != DIED:
            return latest.run_id, latest
        return run_id, None

    async def _run_slot(self, slot: _Slot, launch: dict[str, Any] | None) -> RunRow:
        case, config = slot.case, slot.config
        if self._faults:
            config = self._faults.inject(config, f"{case.id}/{slot.repeat}")
        tags = {"task": case.id[:200], "repeat": slot.repeat, "experiment": self._name, "faults": bool(self._faults)}
        job = new_job(case.task, run_id=slot.run_id, tags={key: value for key, value in tags.items() if value})
        job.origin, job.launch, job.case = "experiment", launch, case.row
        await run_job(config, job)
        row = self._journal.get(slot.run_id)
        if not (row and row.outcome):
            raise JournalError(f"The journal did not take run {slot.run_id}, so the comparison stopped.")
        return row


def _next_attempt(run_id: str) -> str:
    digest, _, attempt = run_id.partition("-")
    return f"{digest}-{int(attempt) + 1}"


def _was_answered(run: RunRow | None) -> bool:
    return run is not None and (run.blame != Blame.SYSTEM or run.tokens > 0)


def _identity(config: AgentConfig) -> list[Any]:
    models = [each.identity for each in (config.model, config.fallback_model) if each]
    functions = [each.function for each in config.tools.values()] + [
        each.function for each in config.graders if each.function
    ]
    specs = [each.spec for each in config.tools.values()]
    servers = [(each.name, each.command, each.args, each.url, each.tools) for each in config.mcp_servers]
    rules = [each.options.get("fails") for each in config.tools.values()] + [each.fails for each in config.mcp_servers]
    code = [*map(_code, functions), *(_code(each) if callable(each) else each for each in rules if each)]
    return [config.name, config.instructions, config.constraints, models, specs, servers, code]


def _code(function: Any) -> str:
    """The whole file, since a function's constants and helpers lie around it."""
    while isinstance(function, partial):
        function = function.func
    return _file_digest(getattr(inspect.getmodule(function), "__file__", None)) if function else ""


@cache
def _file_digest(path: str | None) -> str:
    return _digest(Path(path).read_bytes()) if path and Path(path).is_file() else ""


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]
