"""Gets a reply to the run's context, in spite of an overflow or a model that has failed."""

from dataclasses import dataclass

from harness.context.flatten import flatten
from harness.context.manager import ContextExhausted, ContextManager, sizes
from harness.model.caller import ModelCaller
from harness.model.failures import ModelFailure
from harness.state import State
from harness_telemetry.events import FellBack
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder

MOST_OVERFLOWS = 5  # for one request


@dataclass(slots=True)
class Recovery:
    state: State
    recorder: Recorder
    context: ContextManager
    caller: ModelCaller

    async def ask(self, purpose: str, prompt: tuple[Message, ...] = ()) -> Message:
        """Raises ModelFailure or ContextExhausted."""
        overflows, refused_tokens = 0, None
        while True:
            await self.context.make_room(prompt, is_last=purpose == "wrap_up")
            if refused_tokens is not None and self.state.transcript.tokens >= refused_tokens:
                raise ContextExhausted(f"{sizes(self.state)}, and the provider refused it with nothing left to cut.")
            try:
                return await self.caller.call(purpose, prompt)
            except ModelFailure as failure:
                if failure.status == "overflow":
                    overflows, refused_tokens = overflows + 1, self.state.transcript.tokens
                    self.context.learn_window(failure, may_recover=overflows <= MOST_OVERFLOWS)
                elif purpose == "act" and self._fall_back(failure):
                    refused_tokens = None
                elif purpose != "act" and failure.status == "markup":
                    return await self.caller.call(purpose, self._flattened(prompt), standalone=True)
                else:
                    raise

    def note(self, text: str) -> Message:
        return self.caller.counter.note(text, self.state)

    def _flattened(self, prompt: tuple[Message, ...]) -> tuple[Message, ...]:
        """A model that sees its own calls tends to write another, tools or no tools. Plain text has none to copy."""
        transcript = self.state.transcript
        system = (transcript.system,) if transcript.system else ()
        instruction = "\n\n".join([*(each.text for each in prompt), f"The current task: {transcript.task.text[:500]}"])
        text = flatten(self.state, transcript.context.values(), instruction, sum(each.tokens for each in system))
        return *system, self.caller.counter.new_message("user", text)

    def _fall_back(self, failure: ModelFailure) -> bool:
        failed, other = self.caller.model, self.caller.fallback_model
        if not other or failed is other or failure.status == "hook_refused" or self.state.progress.is_looking_again:
            return False
        event = FellBack(target="model", remedy="model", source=failed.name, substitute=other.name)
        event.window, event.max_tokens = other.window_under(self.caller.variant), other.max_tokens or 0
        event.note = f"{other.name} takes over, because {failed.name} failed ({failure.status})."
        self.recorder.record(event)
        return True
