"""One step after another. What comes next depends on the state alone, so a resumed run needs no path of its own."""

import asyncio
from functools import partial

from harness.context.manager import ContextExhausted, ContextManager
from harness.context.reader import READER
from harness.control import ending
from harness.control.checks import REQUIRE_TOOL, Checker
from harness.control.ending import Ending
from harness.control.graders import RunView, Submission
from harness.control.guards import refusal
from harness.control.limits import digest, reached_limit, wrap_up
from harness.control.recovery import Recovery
from harness.control.reflect import reflect_if_due
from harness.control.second_look import follow_look, look_again, withdraw_look
from harness.control.stuck import warn_if_stuck
from harness.hooks import HookCall
from harness.model.backoff import Backoff
from harness.model.caller import ModelCaller
from harness.model.failures import ModelFailure
from harness.model.hooked import ModelHooks
from harness.runtime.config import AgentConfig
from harness.runtime.handoffs import Handoffs
from harness.state.budget import Budget
from harness.state.usage import Usage
from harness.tools.approval import awaits_approval
from harness.tools.context import ActiveCall
from harness.tools.execute import ToolExecutor
from harness_telemetry.events import Stepped
from harness_telemetry.vocabulary import Outcome, Reason


class Loop:
    def __init__(self, handoffs: Handoffs) -> None:
        self.handoffs, self.job, self.state = handoffs, handoffs.job, handoffs.state
        self.recorder, self.counter, self.variant = handoffs.recorder, handoffs.counter, handoffs.entry.variant
        self.backoff = Backoff(self.variant.retry_seconds, self.recorder)
        self.budgets = (Budget(self.variant, self.state), *(self.job.caller.budgets if self.job.caller else ()))
        self.checker = Checker(self.state, self.variant, self.recorder, self.counter)
        self._act_as(handoffs.entry)

    def _act_as(self, config: AgentConfig) -> None:
        self.config, job, state, variant, recorder = config, self.job, self.state, self.variant, self.recorder
        parts = state, variant, recorder, self.counter, self.backoff
        self.caller = ModelCaller(config.model, config.fallback_model, *parts, job.stream, job.on_text)
        self.caller.schema = config.output.strict_schema if config.output else None
        if config.hooks:
            new_call = partial(HookCall, "model", run_id=job.run_id, user=job.user, deps=job.deps)
            self.caller.hooks = ModelHooks(config.hooks, state, recorder, new_call)
        self.context = ContextManager(state, variant, recorder, self.caller)
        self.recovery = Recovery(state, recorder, self.context, self.caller)
        self.executor = ToolExecutor(*parts, self.budgets[0], config.callable_tools, self._call, config.hooks)
        self._offer_reader()

    async def run(self) -> Ending:
        state, variant = self.state, self.variant
        stop: Ending | Reason | ContextExhausted | None = None
        # If a second look ran into a limit or a failure, the first answer stands, and has yet to be checked.
        while not stop or (not isinstance(stop, Ending) and withdraw_look(state, self.recorder, self.counter)):
            try:
                async with asyncio.timeout(variant.deadline_seconds) as timer:
                    self.backoff.deadline = timer.when()
                    stop = await self._take_steps(timer)
            except TimeoutError:
                stop = Reason.TIMEOUT
            except ModelFailure:
                stop = Reason.MODEL_ERROR
            except ContextExhausted as error:
                stop = error
        if stop == Reason.MODEL_ERROR:
            return ending.model_failed(state)
        if isinstance(stop, ContextExhausted):
            return ending.exhausted(state, str(stop), digest(state) if state.progress.steps else None)
        if isinstance(stop, Ending):
            return stop
        deadline, self.backoff.deadline = self.backoff.deadline, None
        output = await wrap_up(state, variant, self.recovery, stop, deadline)
        await self.executor.note_late_results(waits=stop != Reason.TIMEOUT)
        return ending.blamed(state, Outcome.PARTIAL, stop, output)

    async def _take_steps(self, deadline: asyncio.Timeout) -> Ending | Reason:
        state, variant, recorder = self.state, self.variant, self.recorder
        guards = self.config.guards
        if guards and (refused := await refusal(guards, self._view(), state, recorder, deadline)):
            return refused
        if state.holder not in ("", self.config.name):
            self._act_as(await self.handoffs.to(state.holder, self.config, "kept"))
        self.executor.refuse_redacted_calls()
        while True:
            recorder.require_ownership()
            if state.progress.handoff and not state.transcript.waiting:
                self._act_as(await self.handoffs.to(state.progress.handoff, self.config, "call"))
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
        submission = Submission(answer, self._view())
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

    def _view(self) -> RunView:
        return RunView.of(self.state, self.job.run_id, self.job.deps, self.job.user)

    def _offer_reader(self) -> None:
        if READER.name not in self.executor.tools and self.state.transcript.tools[-1:] == (READER,):
            self.executor.tools = {**self.executor.tools, READER.name: self.context.reader()}

    def _call(self, result_id: int) -> ActiveCall:
        job, accounts = self.job, (Usage(), *(self.job.caller.accounts if self.job.caller else ()))
        known = job.run_id, self.recorder.step, job.user, job.deps, f"{job.run_id}-{result_id}"
        return ActiveCall(*known, result_id, self.config.sinks.location, accounts, self.budgets)
