"""Runs the calls of one reply. Each gets exactly one result, on every way out."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from harness.hooks import BadChange, Hook
from harness.model.backoff import Backoff
from harness.model.tokens import Counter
from harness.state import State
from harness.state.budget import Budget
from harness.tools import results
from harness.tools.attach import attach, with_files
from harness.tools.context import ActiveCall, current_call
from harness.tools.declare import Tool
from harness.tools.hooked import through_hooks
from harness.tools.results import Attempt
from harness.variant import Variant
from harness_telemetry.events import FellBack, ReturnedLate, ToolCalled, WriteBegan
from harness_telemetry.exiting import unless_exiting
from harness_telemetry.messages import Call, Message
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import REDACTED, clean
from harness_telemetry.vocabulary import TOOL_FAULTS, UNKNOWN_TOOL

MOST_CALLS = 128  # in one reply
LATE_SECONDS = 1
LATE_TIMEOUTS = 10  # a call that takes more than this many times its timeout has hung

INSTEAD = "\nThe tool is not available. Instead: "
_STOPPED = results.not_run("cancelled", "the run stopped")


@dataclass(slots=True)
class ToolExecutor:
    state: State
    variant: Variant
    recorder: Recorder
    counter: Counter
    backoff: Backoff
    budget: Budget
    tools: Mapping[str, Tool]
    context_of: Callable[[int], ActiveCall]  # by the id of the call's result
    hooks: Sequence[Hook] = ()
    _abandoned: dict[str, tuple[list[float], float]] = field(default_factory=dict)  # with when to stop hoping

    async def execute(self) -> None:
        waiting = self.state.transcript.waiting
        try:
            for result_id in list(waiting)[MOST_CALLS:]:
                self.answer(result_id, results.not_run("skipped", f"one reply may make at most {MOST_CALLS} calls"))
            if len(waiting) > 1:
                self._skip_later_handoffs()
            if len(waiting) == 1:
                await self._run_call(next(iter(waiting)))
            else:
                await self._schedule()
        except (Exception, asyncio.CancelledError):
            for result_id in list(waiting):
                began = result_id in self.state.transcript.begun
                self.answer(result_id, results.interrupted("unknown", True) if began else _STOPPED)
            raise

    def _skip_later_handoffs(self) -> None:
        waiting = self.state.transcript.waiting
        handoffs = [each for each, call in waiting.items() if (tool := self.tool_for(call)) and tool.spec.handoff]
        for result_id in handoffs[1:]:
            self.answer(result_id, results.not_run("skipped", "one reply can hand the task to only one agent"))

    async def note_late_results(self, waits: bool = True) -> None:
        """For a run that has failed: a result that comes after all shows that the tool was slow, and not hung."""
        patience = time.monotonic() + LATE_SECONDS * waits
        for tool, (took, hopeless_at) in self._abandoned.items():
            while not took and time.monotonic() < min(patience, hopeless_at):
                await asyncio.sleep(0.02)
            if took:
                self.recorder.record(ReturnedLate(tool=tool, call_seconds=round(took[0], 3)))

    def tool_for(self, call: Call) -> Tool | None:
        if call.name in self.tools:
            return self.tools[call.name]
        known_so = [each for each in self.tools.values() if each.alias == call.name]
        return known_so[0] if len(known_so) == 1 else None

    def refuse_redacted_calls(self) -> None:
        """A call that comes from the journal has lost its secrets, and must not run with a placeholder for one."""
        transcript = self.state.transcript
        for result_id, call in list(transcript.waiting.items()):
            if REDACTED in call.arguments and result_id not in transcript.begun:
                why = "its arguments held a secret, which is not stored. Make the call again if you can"
                self.answer(result_id, results.not_run("skipped", why))

    async def _schedule(self) -> None:
        """Reads run together. A write holds up every call after it, which may depend on what it does."""
        reads = []
        try:
            for result_id, call in list(self.state.transcript.waiting.items()):
                if not _writes(self.tool_for(call)):
                    reads.append(asyncio.ensure_future(self._run_call(result_id)))
                elif self._has_write_in_doubt():
                    self.answer(result_id, results.not_run("skipped", "the outcome of an earlier write is unknown"))
                else:
                    await self._run_call(result_id)
            if reads:
                await asyncio.wait(reads)
        finally:
            if unfinished := [read for read in reads if read.cancel()]:
                await asyncio.wait(unfinished)
        for read in reads:
            read.result()

    def answer(self, result_id: int, attempt: Attempt) -> None:
        """Give a call its result without running anything."""
        call = self.state.transcript.calls[result_id]
        with self.recorder.scope(_event(self.tool_for(call), call, result_id)) as event:
            self._settle(event, attempt)

    async def _run_call(self, result_id: int) -> None:
        call = self.state.transcript.calls[result_id]
        tool = self.tool_for(call)
        if result_id in self.state.transcript.begun:
            self.answer(result_id, results.interrupted("unknown", writes=True))
        elif tool is None:
            self.answer(result_id, results.unknown_tool(call.name, list(self.tools)))
        else:
            called = await self._call(tool, call, result_id)
            if called.status in TOOL_FAULTS and tool.fallback:
                await self._fall_back(tool, called)

    async def _call(self, tool: Tool, call: Call, result_id: int) -> ToolCalled:
        context = self.context_of(result_id)
        with self.recorder.scope(_event(tool, call, result_id)) as event:
            if objection := call.problem or tool.objection(call.arguments, context):
                self._settle(event, results.invalid_arguments(tool.name, objection))
                return event
            event.repairs = tool.repairs(call.arguments)
            self.budget.lent[result_id], token = context.accounts[0], current_call.set(context)
            try:
                attempts = self._hooked if self.hooks else self._attempts
                self._settle(event, await attempts(tool, call.arguments, context, event))
            except (Exception, asyncio.CancelledError):
                self._settle(event, results.interrupted("cancelled", event.writes) if event.attempts else _STOPPED)
                raise
            finally:
                current_call.reset(token)
                spent = self.budget.lent.pop(result_id)
                event.input_tokens, event.output_tokens = spent.input_tokens, spent.output_tokens
                event.cached_tokens, event.cost = spent.cached_tokens, spent.cost
        return event

    async def _hooked(self, tool: Tool, arguments: str, context: ActiveCall, event: ToolCalled) -> Attempt:
        async def run(sent: str) -> Attempt:
            if sent != arguments and (objection := tool.objection(sent, context)):
                raise BadChange(f"the arguments no longer fit {tool.name}. {objection}")
            return await self._attempts(tool, sent, context, event)

        return await through_hooks(self.hooks, event, arguments, context, run, self.recorder)

    async def _attempts(self, tool: Tool, arguments: str, context: ActiveCall, event: ToolCalled) -> Attempt:
        variant = self.variant
        usual = variant.generating_timeout if tool.options.get("generating") else variant.tool_timeout
        seconds = tool.options.get("timeout") or usual
        if event.writes:
            self.recorder.record(WriteBegan(tool=tool.name, result_id=event.result_id))
            await self.recorder.committed()
            await unless_exiting()
        while True:
            event.attempts += 1
            attempt = await tool.attempt(arguments, context, seconds, variant.format_results)
            event.timeout_seconds = seconds if attempt.status == "timeout" else 0
            if attempt.late is not None:
                self._abandoned.setdefault(tool.name, (attempt.late, time.monotonic() + (LATE_TIMEOUTS - 1) * seconds))
            may_retry = attempt.status in TOOL_FAULTS and not event.writes and event.attempts <= variant.tool_retries
            if not (may_retry and await self.backoff.wait("tool", attempt.status, event.attempts)):
                return attempt

    async def _fall_back(self, tool: Tool, failed: ToolCalled) -> None:
        call, event = self.state.transcript.calls[failed.result_id], FellBack(target="tool", source=tool.name)
        remedy = self.tools.get(tool.fallback, tool.fallback) if isinstance(tool.fallback, str) else tool.fallback
        if isinstance(remedy, str):
            event.remedy, event.note = "instruction", f"The model was told what to do without {tool.name}."
            event.messages = (self._result(call, failed.result_id, f"{failed.messages[0].text}{INSTEAD}{remedy}"),)
            self.recorder.record(event)
        elif remedy and (failed.status == "error" or not failed.writes):  # otherwise the write may have happened
            if remedy.needs_approval(call.arguments, self.context_of(failed.result_id)):
                return
            event.remedy, event.substitute, event.note = (
                "tool",
                remedy.name,
                f"{remedy.name} stands in for {tool.name}.",
            )
            with self.recorder.scope(event):
                await self._call(remedy, call, failed.result_id)

    def _settle(self, event: ToolCalled, attempt: Attempt) -> None:
        message = self._result(self.state.transcript.calls[event.result_id], event.result_id, attempt.text)
        attach(attempt.files, "tool", self.state.transcript, self.recorder)
        message = with_files(message, attempt.files)
        event.status, event.error, event.note = attempt.status, attempt.error, attempt.note
        event.messages, event.result_tokens = (message,), message.tokens

    def _result(self, call: Call, result_id: int, text: str) -> Message:
        return self.counter.new_message("tool", clean(text), id=result_id, call_id=call.id, tool=call.name)

    def _has_write_in_doubt(self) -> bool:
        finished = self.state.progress.steps[-1].results.values()
        return any(each.writes and each.status in ("timeout", "unknown") for each in finished)


def _event(tool: Tool | None, call: Call, result_id: int) -> ToolCalled:
    name = tool.name if tool else UNKNOWN_TOOL
    return ToolCalled(tool=name, call_id=call.id, result_id=result_id, writes=_writes(tool))


def _writes(tool: Tool | None) -> bool:
    return tool is not None and not tool.spec.idempotent
