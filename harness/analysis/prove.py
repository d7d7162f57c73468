"""Tries each suspect of a failure in turn, until a change mends the run, and records what that proved."""

import asyncio
from dataclasses import replace
from typing import Any

from harness.analysis.explain import PARTIES, Explanation, before_any_proof, by_the_rules, explain, limit_was_enough
from harness.analysis.fork import Point, fork
from harness.analysis.peers import Peers, Record
from harness.analysis.stored_run import StoredRun
from harness.analysis.suspects import Remedy, Suspects
from harness.analysis.trial import LEVEL, Arm, Trial
from harness.analysis.writes import WriteGuard, recorded, with_request, with_results, with_timeout, writes_after
from harness.blame import diagnose
from harness.errors import UsageError
from harness.model.model import Model
from harness.runtime.config import AgentConfig
from harness.runtime.job import new_id
from harness_telemetry.events import Proved, ToolCalled
from harness_telemetry.journal import RunRow
from harness_telemetry.recorder import record_after_end
from harness_telemetry.vocabulary import TOOL_FAULTS, Blame, Outcome, Reason

FEWEST_RECOVERIES = 3  # to say that a provider's failure has passed

_PARTY = {Blame.MODEL: "The model", Blame.TOOL: "A tool", Blame.HARNESS: "The harness", Blame.SYSTEM: "The provider"}


async def prove(
    run: StoredRun,
    config: AgentConfig,
    other_model: Model | None = None,
    times: int = 5,
    allows_writes: bool = False,
    **hooks: Any,
) -> "Proof":
    proof = await asyncio.to_thread(Proof, run, config, other_model, times, allows_writes)
    await proof.run(**hooks)
    return proof


class Proof:
    """Making one spends nothing, so that its cost can be stated first."""

    def __init__(
        self, run: StoredRun, config: AgentConfig, other_model: Model | None, times: int, allows_writes: bool
    ) -> None:
        if not run.whole().went_wrong:
            raise UsageError(f"Run {run.row.run_id} did not fail, so there is no blame to prove.")
        self._run, self._config, self._times, self._allows_writes = run, config, times, allows_writes
        self._peers, self._record = Peers(run), Record(run)
        self._found = before_any_proof(run, self._peers)
        suspects = Suspects(run, config, self._peers, self._found)
        self._held, remedies = suspects.held(), suspects.remedies(other_model, allows_writes)
        self._guide = suspects.guide()
        places = {step: (Point.before_step(run, step), Arm()) for step in {each.step for each in remedies}}
        self.trials = [Trial(each, *places[each.step]) for each in remedies]
        self.tried: list[Trial] = []
        self.proved: Trial | None = None
        self.explanation = self._found
        self._is_scored = run.row.outcome == Outcome.SUCCESS
        self._is_graded = any(each.source in ("check", "grade") for each in config.graded(run.start.case).graders)
        self._good_answers = {each.answer for each in self._peers.of_the_task}

    @property
    def blame(self) -> Blame:
        """What is proved, or else the best that is known."""
        return self.explanation.blame

    @property
    def forks(self) -> int:
        """At most."""
        return self._times * (len({each.remedy.step for each in self.trials}) + self._changes)

    @property
    def _changes(self) -> int:
        return sum(bool(each.remedy.words) for each in self.trials)

    def estimate(self) -> tuple[int, float | None]:
        """Tokens and dollars, if every suspect is tried in full."""
        controls = {each.remedy.step: each for each in self.trials}.values()
        arms = [*controls, *(each for each in self.trials if each.remedy.words)]
        tokens, row = self._times * sum(each.tokens_of_a_fork() for each in arms), self._run.row
        return tokens, tokens * row.cost / row.tokens if row.cost and row.tokens else None

    @property
    def caveat(self) -> str:
        """What a fork's success does not show."""
        if self._is_scored and self._good_answers:
            return "A score cannot grade a fork, so success means an answer that a good run of this task gave."
        if self._is_scored:
            return "A score cannot grade a fork, so success only means another answer, which may be wrong too."
        return "" if self._is_graded else "Nothing checks the answer, so success only means that the model answered."

    @property
    def decisive(self) -> Trial:
        """The trial that says most."""
        return self.proved or max(self.tried, key=lambda each: each.has_helped() and not each.doubt)

    async def run(self, **hooks: Any) -> None:
        for trial in self.trials:
            self.tried.append(trial)
            await self._try(trial, hooks)
            trial.doubt = self._doubt(trial) if trial.has_helped() else ""
            if self._settles(trial):
                self.proved = trial
                break
        await asyncio.to_thread(self._conclude)

    def _conclude(self) -> None:
        record_after_end(self._config.sinks, self._run.journal, self._run.row, [self._event()])
        if (run := self._stored(self._run.row.run_id)).proof:
            self.explanation = explain(run, self._peers)
        elif (guess := self._best_guess()) != self.blame:
            cause = f"The forks point to the {guess}, but do not prove it."
            if guess == Blame.UNKNOWN:
                cause = f"The forks failed even without the suspected fault of the {self.blame}."
            self.explanation = Explanation(guess, cause, "forks", findings=self._found.findings)

    async def _try(self, trial: Trial, hooks: dict[str, Any]) -> None:
        for made in range(self._times):
            if len(trial.control.run_ids) <= made:
                await self._fork(trial.point, Remedy("none", trial.remedy.step), trial.control, hooks)
            if trial.remedy.words:
                run_id, is_mended = await self._fork(trial.point, trial.remedy, trial.changed, hooks)
                if is_mended is not None:
                    (trial.mended if is_mended else trial.failed).append(run_id)
            if trial.is_hopeless(self._times):
                return

    async def _fork(self, point: Point, remedy: Remedy, arm: Arm, hooks: dict[str, Any]) -> tuple[str, bool | None]:
        """Whether it succeeded is None if it was left out."""
        config, guard, lender = self._fork_config(point, remedy)
        result = await fork(config, point, new_id(), {}, remedy.redo, lender=lender, **hooks)
        arm.run_ids.append(result.run_id)
        if result.run_id in guard.blocked or result.outcome == Outcome.PAUSED:
            arm.left_out += 1
            return result.run_id, None
        is_mended = result.outcome == Outcome.SUCCESS and self._is_good(result.run_id)
        arm.runs, arm.successes = arm.runs + 1, arm.successes + is_mended
        return result.run_id, is_mended

    def _fork_config(self, point: Point, remedy: Remedy) -> tuple[AgentConfig, WriteGuard, RunRow | None]:
        """With the run that lends it anything. There is at most one, because a fork has one link for that."""
        lender = remedy.borrowed[0].run if remedy.borrowed else None
        guide = self._guide if self._guide and lender in (None, self._guide.row) else None
        # A mended run goes on to writes that the failed one never reached. A good run knows what they return.
        writes = [e for e in guide.exchanges if e.event.writes] if guide and not self._allows_writes else []
        if guide and (writes or remedy.request):
            lender = guide.row
        guard = WriteGuard({each.key: recorded(each.event) for each in writes} | writes_after(point), allows_new=False)
        config = self._config
        config = replace(config, variant=config.variant.replace(**remedy.knobs), model=remedy.model or config.model)
        config = with_timeout(config, remedy.tool, remedy.timeout) if remedy.timeout else config
        config = config if self._allows_writes else guard.around(config)
        if remedy.request:
            config = with_request(config, remedy.request[0], remedy.request[1].key[1])
        given = [*(each for each in self._held.values() if each.event.tool != remedy.tool), *remedy.borrowed]
        return with_results(config, {each.key: recorded(each.event) for each in given}), guard, lender

    def _stored(self, run_id: str) -> StoredRun:
        return StoredRun(self._run.journal, self._run.journal.find(run_id))

    def _is_good(self, run_id: str) -> bool:
        """Without a grader any answer is a success, even an apology for a tool that is still down."""
        if self._is_scored:
            answer = Record(self._stored(run_id)).answer
            return answer in self._good_answers if self._good_answers else answer != self._record.answer
        return self._is_graded or diagnose(self._stored(run_id).state, Reason.CHECK_FAILED).blame != Blame.TOOL

    def _settles(self, trial: Trial) -> bool:
        if self._is_scored and not self._good_answers:
            return False
        if not trial.remedy.words:
            has_passed = trial.control.successes == trial.control.runs >= FEWEST_RECOVERIES
            return has_passed and trial.remedy.blame == self._found.blame == Blame.SYSTEM
        return trial.has_helped() and not trial.doubt and trial.p_value(self._changes) < LEVEL

    def _doubt(self, trial: Trial) -> str:
        """More room or a stronger model can mend a run whose fault lay elsewhere."""
        remedy, named = trial.remedy, self._best_guess()
        is_disputed = named in PARTIES and named != remedy.blame
        mended = Record(self._stored(trial.mended[0]))
        if remedy.kind == "limit" and is_disputed and limit_was_enough(self._record, self._peers) is None:
            return f"more room also makes up for a fault of the {named}"
        if remedy.kind == "unstuck" and not self._wait_ended(mended):
            return "the repeated calls brought nothing new, so the model only stopped repeating them"
        if remedy.kind == "model" and is_disputed and not self._asked_better(mended):
            return f"another model can also get round a fault of the {named}"
        if remedy.kind == "request" and any(e.remedy.tool == remedy.tool and e.mended for e in self.tried[:-1]):
            return "the call also worked as it was"
        if remedy.kind == "borrow" and self._is_scored and named != Blame.TOOL:
            return "a good run's data leads to that run's answer, even if the data has rightly changed since"
        return ""

    def _wait_ended(self, mended: Record) -> bool:
        known = {(each.key, each.text) for each in self._record.exchanges}
        repeated = {each.key for each in self._record.exchanges if each.event.step == self._run.row.steps}
        is_news = any(each.key in repeated and (each.key, each.text) not in known for each in mended.exchanges)
        return is_news and self._found.blame != Blame.TOOL

    def _asked_better(self, mended: Record) -> bool:
        """Whether the tool that was blamed worked for a model that sent it another request."""
        blamed = self._found.evidence
        if not isinstance(blamed, ToolCalled) or self._found.blame != Blame.TOOL:
            return False
        bad = {each.key for each in self._record.exchanges if each.event is blamed}
        calls = [each for each in mended.exchanges if each.event.tool == blamed.tool]
        is_known_good = any(key in self._peers.by_call for key in bad)
        is_clean = all(each.key not in bad and each.event.status not in TOOL_FAULTS for each in calls)
        return bool(calls) and is_clean and not is_known_good

    def _best_guess(self) -> Blame:
        """Short of a proof: a change that helped every time, or whom the forks blame once the suspect is removed."""
        found = self._found.blame
        if self._is_refuted():
            by_rules = by_the_rules(self._run).blame
            found = Blame.UNKNOWN if by_rules == found else by_rules
        is_judged = not self._is_scored or bool(self._good_answers)
        for trial in self.tried:
            is_weak = trial.remedy.kind in ("limit", "unstuck", "model") or bool(trial.doubt and trial.remedy.request)
            if trial.is_clear_cut() and not is_weak and (is_judged or found == Blame.UNKNOWN):
                return trial.remedy.blame
        tested = [each for each in self.tried if found in (each.remedy.blame, Blame.UNKNOWN)]
        tested = [each for each in tested if each.remedy.kind not in ("rerun", "request", "model", "none")]
        cleared = {each.remedy.tool for each in tested if each.remedy.kind == "borrow"}
        odd = {getattr(each.event, "tool", "") for each in self._found.findings if each.blame == Blame.TOOL}
        if self._is_scored or odd - cleared or any(each.mended or not each.failed for each in tested):
            return found
        left = {self._blame_of(each.failed[0]) for each in tested} - {each.remedy.blame for each in tested}
        left &= set(PARTIES) - {Blame.SYSTEM}  # an outage during a fork says nothing about the run
        return left.pop() if len(left) == 1 else found

    def _is_refuted(self) -> bool:
        """Whether the blame came from other runs, and the run failed as well once that oddity was removed."""
        found = self._found
        tool = getattr(found.evidence, "tool", "") if found.rule == "other_runs" else ""
        trials = [each for each in self.tried if tool and (each.remedy.tool, each.remedy.blame) == (tool, found.blame)]
        # A call that only runs again may meet the same fault.
        kind = "timeout" if found.blame == Blame.HARNESS else "borrow"
        failed = [run_id for each in trials if each.remedy.kind == kind for run_id in each.failed]
        if not failed or any(each.mended for each in trials):
            return False
        # A score cannot grade a fork, so a new answer may be a right one in other words.
        return not self._is_scored or all(Record(self._stored(each)).answer == self._record.answer for each in failed)

    def _blame_of(self, run_id: str) -> Blame:
        """Unknown if a write only seemed to run, since a check that looks at the world then fails for that."""
        run = self._stored(run_id)
        has_written = any(isinstance(each, ToolCalled) and each.writes for each in run.events)
        return Blame.UNKNOWN if has_written and not self._allows_writes else before_any_proof(run, self._peers).blame

    def _event(self) -> Proved:
        """It names only what the run itself holds."""
        forks = len({run_id for each in self.tried for arm in (each.control, each.changed) for run_id in arm.run_ids})
        if not (trial := self.proved):
            return Proved(status="unproved", blame=Blame.UNKNOWN.value, forks=forks, note="No suspect was proved.")
        remedy, changed, control = trial.remedy, trial.changed, trial.control
        counts = f"{control.successes} of {control.runs} forks succeeded with nothing changed"
        if remedy.words:
            counts = f"{changed.successes} of {changed.runs} forks succeeded with {remedy.words}, and "
            counts += f"{control.successes} of {control.runs} without"
        note = f"{_PARTY[remedy.blame]} was at fault: {counts}."
        evidence = self._run.state.seq_of(remedy.evidence) if remedy.evidence else 0
        return Proved(
            status="proved", blame=remedy.blame.value, remedy=remedy.kind, evidence=evidence, forks=forks, note=note
        )

    def conclusion(self) -> str:
        trial = self.decisive
        if self.proved and not trial.remedy.words:
            return "That settles it: the provider's failure has passed, and with nothing changed the run succeeds."
        if self.proved:
            return f"That settles it: the change mends the run (p = {trial.p_value(self._changes):.2g})."
        return f"That does not settle it: {self._obstacle(trial)}"

    def _obstacle(self, trial: Trial) -> str:
        if trial.has_helped() and not trial.doubt:
            if self._is_scored and not self._good_answers:
                return f"the answer changes with {trial.remedy.words}, but nothing can say whether it is now right."
            return f"{trial.remedy.words} may help (p = {trial.p_value(self._changes):.2g}). More --times may show it."
        if doubted := next((each for each in self.tried if each.doubt), None):
            return f"the run is mended with {doubted.remedy.words}, but {doubted.doubt}."
        if any(each.control.left_out or each.changed.left_out for each in self.tried):
            return "some forks needed a write or an approval. --allow-writes lets writes run."
        if trial.control.successes == trial.control.runs:
            return "the failure did not come back, even with nothing changed."
        if any(each.kind == "instructions" for each in self._found.findings):
            return "the failure comes back. Good runs had other instructions, so try those with `harness fork`."
        is_odd = any(each.blame not in (Blame.MODEL, Blame.UNKNOWN) for each in self._found.findings)
        may_be_model = self.blame == Blame.MODEL or (self.blame == Blame.UNKNOWN and not is_odd)
        if may_be_model and all(each.remedy.kind != "model" for each in self.tried):
            return "the failure comes back. To see whether another model mends it, give --model."
        return "no change helped." if trial.remedy.words else "the failure comes back."
