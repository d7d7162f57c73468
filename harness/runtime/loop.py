"""One step after another. What comes next depends on the state alone, so a resumed run needs no path of its own."""

import asyncio

from harness.context.manager import ContextExhausted, ContextManager
from harness.context.reader import READER
from harness.control import ending
from harness.control.checks import REQUIRE_TOOL, Checker
from harness.control.ending import Ending
from harness.control.graders import RunView, Submission
from harness.control.limits import digest, reached_limit, wrap_up
from harness.control.recovery import Recovery
from harness.control.reflect import reflect_if_due
from harness.control.second_look import follow_look, look_again, withdraw_look
from harness.control.stuck import warn_if_stuck
from harness.model.backoff import Backoff
from harness.model.caller import ModelCaller
from harness.model.failures import ModelFailure
from harness.model.tokens import Counter
from harness.runtime.config import AgentConfig
from harness.runtime.job import Job
from harness.state import State
from harness.state.budget import Budget
from harness.state.usage import Usage
from harness.tools.approval import awaits_approval
from harness.tools.context import ActiveCall
from harness.tools.execute import ToolExecutor
from harness_telemetry.events import Stepped
from harness_telemetry.recorder import Recorder
from harness_telemetry.vocabulary import Outcome, Reason


class Loop:
    def __init__(self, config: AgentConfig, job: Job, state: State, recorder: Recorder, counter: Counter) -> None:
        self.config, self.job, self.state, self.recorder, self.counter = config, job, state, recorder, counter
        self.variant = variant = config.variant
        self.backoff = backoff = Backoff(variant.retry_seconds, recorder)
        self.budgets = (Budget(variant, state), *(job.caller.budgets if job.caller else ()))
        models = config.model, config.fallback_model
        self.caller = ModelCaller(*models, state, variant, recorder, counter, backoff, job.stream, job.on_text)
        self.caller.schema = config.output.strict_schema if config.output else None
        self.context = ContextManager(state, variant, recorder, self.caller)
        self.recovery = Recovery(state, recorder, self.context, self.caller)
        self.checker, tools = Checker(state, variant, recorder, counter), config.callable_tools
        self.executor = ToolExecutor(state, variant, recorder, counter, backoff, self.budgets[0], tools, self._call)

    async def run(self) -> Ending:
        state, variant = self.state, self.variant
        stop = await self._run_until_stopped()
        if not isinstance(stop, Ending) and withdraw_look(state, self.recorder, self.counter):
            stop = await self._run_until_stopped()
        if stop == Reason.MODEL_ERROR:
            return ending.blamed(state, Outcome.FAILURE, Reason.MODEL_ERROR, None)
        if isinstance(stop, ContextExhausted):
            return ending.exhausted(state, str(stop), digest(state) if state.progress.steps else None)
        if isinstance(stop, Ending):
            return stop
        deadline, self.backoff.deadline = self.backoff.deadline, None
        output = await wrap_up(state, variant, self.recovery, stop, deadline)
        await self.executor.note_late_results(waits=stop != Reason.TIMEOUT)
        return ending.blamed(state, Outcome.PARTIAL, stop, output)

    async def _run_until_stopped(self) -> Ending | Reason | ContextExhausted:
        try:
            async with asyncio.timeout(self.variant.deadline_seconds) as deadline:
                self.backoff.deadline = deadline.when()
                return await self._take_steps(deadline)
        except TimeoutError:
            return Reason.TIMEOUT
        except ModelFailure:
            return Reason.MODEL_ERROR
        except ContextExhausted as error:
            return error

    async def _take_steps(self, deadline: asyncio.Timeout) -> Ending | Reason:
        state, variant, recorder = self.state, self.variant, self.recorder
        self._offer_reader()
        self.executor.refuse_redacted_calls()
        while True:
            recorder.require_ownership()
            needs_reply = not (state.transcript.waiting or state.progress.answer)
            if needs_reply and (limit := reached_limit(state, variant, self.budgets, self.caller.model)):
                return limit
            recorder.step = len(state.progress.steps) + needs_reply
            with recorder.scope(Stepped()):
                if needs_reply:
                    await reflect_if_due(state, variant, recorder, self.recovery)
                    await self.recovery.ask("act", self.context.standing_reminder())
                if not state.progress.answer:
                    follow_look(state, recorder)
                    self._offer_reader()
                    if undecided := awaits_approval(state, recorder, self.executor):
                        return ending.paused(undecided)
                    await self.executor.execute()
                    warn_if_stuck(state, variant, recorder, self.counter)
                elif end := await self._check(state.progress.answer.text, deadline):
                    return end

    async def _check(self, answer: str, deadline: asyncio.Timeout) -> Ending | None:
        """None if the answer went back to the model."""
        state, graders = self.state, self.config.graders
        has_checks = any(each.source == "check" for each in graders)  # which know better whether to send it back
        if not has_checks and look_again(state, self.variant, self.recorder, self.counter):
            return None
        submission = Submission(answer, RunView.of(state, self.job.run_id, self.job.deps, self.job.user))
        own = [REQUIRE_TOOL] if self.variant.require_tool and state.start.tools else []
        failed = await self.checker.objection(submission, own + [each for each in graders if each.source != "grade"])
        if not (failed and failed.status == "fail") and (
            grades := [each for each in graders if each.source == "grade"]
        ):
            deadline.reschedule(None)  # the time that a suite takes to grade is not the agent's
            failed = await self.checker.objection(submission, grades) or failed
        if failed and (failed.messages or failed.status == "error"):
            return None if failed.messages else ending.ungraded(failed, answer)
        is_checked = any(each.source in ("check", "grade") for each in graders)
        if failed or (self.state.progress.faults and not is_checked):
            await self.executor.note_late_results()
        if not failed:
            return ending.answered(self.state, answer, is_checked)
        reason = Reason.INVALID_OUTPUT if failed.source == "output_type" else Reason.CHECK_FAILED
        return ending.blamed(self.state, Outcome.FAILURE, reason, answer)

    def _offer_reader(self) -> None:
        if len(self.state.transcript.tools) > len(self.executor.tools):
            self.executor.tools = {**self.executor.tools, READER.name: self.context.reader()}

    def _call(self, result_id: int) -> ActiveCall:
        job, accounts = self.job, (Usage(), *(self.job.caller.accounts if self.job.caller else ()))
        known = job.run_id, self.recorder.step, job.user, job.deps, f"{job.run_id}-{result_id}"
        return ActiveCall(*known, result_id, self.config.sinks.location, accounts, self.budgets)
