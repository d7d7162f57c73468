"""One call of a run, with its result and where its arguments came from."""

from dataclasses import replace

from harness.blame.arguments import Argument, trace_arguments
from harness.blame.requests import Request
from harness.blame.terms import pattern_of
from harness.state import State
from harness.state.progress import Step
from harness.state.recent import hearsay, recent_messages
from harness_telemetry.events import ToolCalled
from harness_telemetry.lazy import lazy


class MadeCall:
    def __init__(self, state: State, step: Step, event: ToolCalled) -> None:
        self.state, self.step, self.event, self.tool = state, step, event, event.tool
        self.call, self.spec = state.transcript.calls[event.result_id], state.transcript.spec(event.tool)
        self.request = Request(state, event.tool, self.spec, event.step)
        # From the history, which has a fork's edits.
        self.text = state.transcript.history[event.result_id].text
        self.status = "ok" if event.result_id in state.progress.edited else event.status

    @lazy
    def arguments(self) -> list[Argument]:
        transcript, own = self.state.transcript, self.step.reply.id
        earlier = (each for each in recent_messages(transcript) if each.id < own and each.role != "assistant")
        # A tool that echoes a value is not where it came from.
        told = [each for each in earlier if each.kind == "task" or each.role == "tool"]
        traced = trace_arguments(
            self.call, self.spec, [*filter(None, [transcript.system]), *told, *hearsay(transcript)]
        )
        return [replace(each, source=None) if self._is_echo(each) else each for each in traced]

    def _is_echo(self, argument: Argument) -> bool:
        call = argument.source and self.state.transcript.calls.get(argument.source.id)
        return bool(call and pattern_of(argument.value).search(call.arguments))
