"""Runs every task under every variant. A run's id is a digest of all that shapes it, so none is paid for twice."""

import asyncio
import hashlib
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from harness.agent import Agent, router_of
from harness.errors import UsageError
from harness.evals.faults import Faults
from harness.evals.suite import Case
from harness.evals.trials import Trial, trials_of
from harness.importing import code_digest
from harness.model.model import Model
from harness.runtime.config import AgentConfig
from harness.runtime.resume import reopen
from harness.runtime.runner import run_job
from harness.runtime.start import claim
from harness.variant import Variant
from harness_telemetry.events import Checked, Started
from harness_telemetry.journal import Journal, JournalError, RunRow
from harness_telemetry.journal.endings import DIED
from harness_telemetry.vocabulary import Blame, Outcome

MOST_RUNS = 1_000_000
HOPELESS_AFTER = 20  # runs, if the model has answered none of them


@dataclass(frozen=True)
class Arm:
    """One side of a comparison, which goes by its variant's name."""

    agent: Agent
    variant: Variant
    launch: dict[str, Any] | None = None
    code: str = ""  # a digest of the agent's own file, and of the project's modules that it imports


@dataclass(slots=True)
class _Slot:
    case: Case
    launch: dict[str, Any] | None
    config: AgentConfig
    repeat: int
    run_id: str
    finished: RunRow | None = None
    needs_grade: bool = False  # the journal has its answer, and no verdict that still holds


class Experiment:
    def __init__(
        self,
        arms: Sequence[Arm],
        cases: Sequence[Case],
        repeats: int = 1,
        faults: Faults | None = None,
        name: str = "",
        retries_outages: bool = False,
        judge: Model | None = None,
    ) -> None:
        if len(cases) * len(arms) * repeats > MOST_RUNS:
            raise UsageError(f"Tasks times variants times repeats can be at most {MOST_RUNS:,}.")
        config = router_of(arms[0].agent).first
        if not (journal := config.sinks.journal):
            raise UsageError("A comparison keeps its runs in the journal, which is switched off.")
        if faults and not config.mcp_servers:  # whose tools are not known yet
            faults.check_tools(config.own.tools)
        self.journal: Journal = journal
        self._faults, self._name = faults, name
        self._judge = judge or config.own.model  # the same for every variant, and spared the injected faults
        self._slots = list(self._plan(arms, cases, repeats))
        self._has_answered = any(_was_answered(each.finished) for each in self._slots)
        for slot in self._slots:
            if (
                _has_verdict(slot.finished)
                and slot.finished
                and slot.finished.blame == Blame.SYSTEM
                and (retries_outages or not self._has_answered)
            ):
                slot.run_id, slot.finished = _next_attempt(slot.run_id), None
        self._find_ungraded()
        self.size, self.reused = len(self._slots), self.finished

    @property
    def finished(self) -> int:
        return sum(bool(each.finished) for each in self._slots)

    async def run(self, concurrency: int, on_run: Callable[[], None]) -> list[Trial]:
        await self._work_through(
            [each for each in self._slots if each.needs_grade or not each.finished], concurrency, on_run
        )
        # Once more, in case a grader's outage is over by now.
        await self._work_through([each for each in self._slots if each.needs_grade], concurrency, lambda: None)
        return trials_of(self.journal, [(each.case.id, each.finished) for each in self._slots if each.finished])

    def grader_errors(self) -> list[str]:
        """What the graders of a few ungraded runs said."""
        ungraded = islice((each for each in self._slots if each.needs_grade), 20)
        return list(dict.fromkeys(each.finished.cause for each in ungraded if each.finished))[:3]

    async def _work_through(self, slots: list[_Slot], concurrency: int, on_run: Callable[[], None]) -> None:
        waiting, outages = iter(slots), 0

        async def work() -> None:
            nonlocal outages
            for slot in waiting:
                slot.finished = await self._run_slot(slot)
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

    def _find_ungraded(self) -> None:
        slots = {each.run_id: each for each in self._slots if each.finished}
        graded_by: dict[str, dict[str, str]] = {}
        for run_id, event in self.journal.facts_of(list(slots), (Started.KIND, Checked.KIND)):
            if isinstance(event, Started):
                graded_by[run_id] = {}
            elif isinstance(event, Checked) and event.source == "grade":
                graded_by[run_id][event.check] = event.version
        for run_id, slot in slots.items():
            graders = slot.config.graded(slot.case.row).graders if graded_by[run_id] else ()
            is_stale = any(graded_by[run_id].get(each.name, each.version) != each.version for each in graders)
            slot.needs_grade = bool(slot.finished and not slot.finished.forgotten) and (
                is_stale or not _has_verdict(slot.finished)
            )

    def _plan(self, arms: Sequence[Arm], cases: Sequence[Case], repeats: int) -> Iterator[_Slot]:
        """Interleaved, and shuffled, so that neither the time of day nor a warm cache favours a variant."""
        sides = []
        for arm in arms:
            config = replace(router_of(arm.agent.replace(variant=arm.variant)).first, judge=self._judge)
            sides.append((arm.launch, config, _digest(_identity(config), arm.code, self._faults, self._name)))
        dice = random.Random(0)
        for repeat in range(1, repeats + 1):
            for case in dice.sample(cases, len(cases)):
                for launch, config, of_agent in dice.sample(sides, len(sides)):
                    of_task = _digest(of_agent, sorted(case.row.items()), "", repeat)
                    run_id = f"{_digest(of_task, config.variant.name, config.variant.fingerprint)}-1"
                    yield _Slot(case, launch, config, repeat, *self._latest_attempt(run_id))

    def _latest_attempt(self, run_id: str) -> tuple[str, RunRow | None]:
        """An interrupted run is begun again. Resumed, it would no longer be like the others."""
        latest = None
        while found := self.journal.get(run_id):
            latest, run_id = found, _next_attempt(run_id)
        if latest and latest.alive:
            raise UsageError(f"Another process is at work on this comparison, with run {latest.run_id}.")
        if latest and (not _was_interrupted(latest) or self._was_being_graded(latest)):
            return latest.run_id, latest
        return run_id, None

    def _was_being_graded(self, run: RunRow) -> bool:
        checks = (each for _, each in self.journal.facts_of([run.run_id], [Checked.KIND]))
        return not run.forgotten and any(isinstance(each, Checked) and each.source == "grade" for each in checks)

    async def _run_slot(self, slot: _Slot) -> RunRow:
        case, config, launch = slot.case, slot.config, slot.launch
        if self._faults:
            config = self._faults.inject(config, f"{case.id}/{slot.repeat}")
        tags = {"task": case.id[:200], "repeat": slot.repeat, "experiment": self._name, "faults": bool(self._faults)}
        job = case.job(run_id=slot.run_id, tags={key: value for key, value in tags.items() if value})
        job.origin, job.launch = "experiment", launch
        if slot.needs_grade and slot.finished:  # a run that has its answer goes straight to its graders
            reopening = partial(reopen, slot.config, self.journal, slot.finished)
            reopened, start = await claim(reopening, None)
            await run_job(slot.config, replace(reopened, launch=launch), start)  # whose judge may be another now
        else:
            await run_job(config, job)
        row = self.journal.get(slot.run_id)
        if not (row and row.outcome):
            raise JournalError(f"The journal did not take run {slot.run_id}, so the comparison stopped.")
        slot.needs_grade = row.outcome == Outcome.UNGRADED
        return row


def _next_attempt(run_id: str) -> str:
    digest, _, attempt = run_id.partition("-")
    return f"{digest}-{int(attempt) + 1}"


def _was_interrupted(run: RunRow) -> bool:
    return run.outcome in ("", Outcome.CANCELLED) or run.cause == DIED


def _has_verdict(run: RunRow | None) -> bool:
    return run is not None and run.outcome != Outcome.UNGRADED and not _was_interrupted(run)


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
    code = [*map(code_digest, functions), *(code_digest(each) if callable(each) else each for each in rules if each)]
    return [config.name, config.instructions, config.constraints, models, specs, servers, code]


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]
