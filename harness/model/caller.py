"""Gets one usable reply: records each attempt, and retries those that another attempt can mend."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from harness.model.backoff import Backoff
from harness.model.failures import UNUSABLE, ModelFailure
from harness.model.keys import without_keys
from harness.model.model import Model
from harness.model.prose import unquoted
from harness.model.reply import FIGURES, Reply
from harness.model.request import Request
from harness.model.tokens import Counter
from harness.state import State
from harness.state.window import Window
from harness.variant import Variant
from harness_telemetry.events import ModelCalled
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder
from harness_telemetry.vocabulary import CAPPED, JUDGE, TRANSIENT

MOST_NUDGES = 2
MOST_DIALECT_CHANGES = 3
REFLECTION_TOKENS = 300
THINKING_TOKENS = 3000  # a hosted model may think without showing it
SMALLEST_TRUNCATED_REQUEST = 1500
SMALLEST_WINDOW = 200  # a report under this is nonsense, not a truncation

_NUDGES = {
    "empty": "Your last reply was empty. Call a tool, or give your answer.",
    "markup": "Your last reply was a tool call that could not be read. Make the call properly, or give your answer.",
}
_MARKUP = re.compile(r"<tool_call>\s*[\[{<\w]|<[|｜]+\s?DSML|<｜tool▁call|\[TOOL_CALLS\]|<function=\w+>")


@dataclass(slots=True)
class ModelCaller:
    first_model: Model
    fallback_model: Model | None
    state: State
    variant: Variant
    recorder: Recorder
    counter: Counter
    backoff: Backoff
    stream: bool
    on_text: Callable[[str], None] | None
    _encoded: dict[str, Any] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        return (self.state.progress.model_fallback and self.fallback_model) or self.first_model

    async def call(self, purpose: str, prompt: tuple[Message, ...] = (), standalone: bool = False) -> Message:
        """Only an `act` request offers tools and has its reply join the context. Raises ModelFailure."""
        retries = (
            self.variant.model_retries if purpose == "act" else min(self.variant.model_retries, purpose != "wrap_up")
        )
        failures = nudges = dialects = 0
        nudge: tuple[Message, ...] = ()
        while True:
            request = self._request(purpose, prompt + nudge, standalone)
            try:
                with self.recorder.scope(self._event(request, prompt + nudge, standalone)) as event:
                    try:
                        return self._accept(await self.model.send(request), event)
                    except ModelFailure as failure:
                        event.status, event.note, event.http_status = failure.status, str(failure), failure.http_status
                        raise
            except ModelFailure as failure:
                attempt, wait = nudges + dialects + 1, cast(float | None, 0)
                if failure.status == "dialect" and dialects < MOST_DIALECT_CHANGES:
                    dialects += 1
                elif failure.status in UNUSABLE and purpose == "act" and nudges < min(retries, MOST_NUDGES):
                    nudges, nudge = nudges + 1, (self.counter.note(_NUDGES[failure.status], self.state),)
                elif failure.status in TRANSIENT and failures < retries:
                    attempt = failures = failures + 1
                    wait = failure.wait
                else:
                    raise
                if not await self.backoff.wait(JUDGE if purpose == JUDGE else "model", failure.status, attempt, wait):
                    raise

    def _request(self, purpose: str, prompt: tuple[Message, ...], standalone: bool) -> Request:
        transcript = self.state.transcript
        messages, tools = (
            prompt if standalone else transcript.request(prompt),
            transcript.tools if purpose == "act" else (),
        )
        on_text = self.on_text if purpose in ("act", "wrap_up") else None
        return Request(messages, tools, purpose, self.stream, on_text, self._limit_of_aside(purpose), self._encoded)

    def _limit_of_aside(self, purpose: str) -> int | None:
        """A small model can go on with a summary without end. One that reasons needs more room than we can know."""
        limit = {"summarize": 2 * self.variant.summary_words, "reflect": REFLECTION_TOKENS}.get(purpose)
        if not limit or any(step.asked.reasoning_tokens or step.reply.reasoning for step in self.state.progress.steps):
            return None
        return limit + (THINKING_TOKENS if self.model.is_remote else 0)

    def _event(self, request: Request, prompt: tuple[Message, ...], standalone: bool) -> ModelCalled:
        model, transcript, window = self.model, self.state.transcript, self.state.window
        counted = sum(message.tokens for message in prompt) + (0 if standalone else transcript.tokens)
        return ModelCalled(
            model=model.name,
            provider=model.provider,
            api=model.api,
            server=model.host,
            port=model.port,
            purpose=request.purpose,
            streamed=model.stream or request.stream,
            temperature=model.temperature,
            max_tokens=model.max_tokens or request.max_tokens or 0,
            offers_tools=bool(request.tools),
            standalone=standalone,
            compacted=transcript.compacted and not standalone,
            counted_by=self.counter.method,
            counted_tokens=counted,
            estimated_tokens=counted if standalone else window.estimate(counted),
            fill=round(window.fill(counted), 4) if request.purpose == "act" else 0,
            reasoning_mode=model.reasoning_mode,
            settings=without_keys(model.settings(request)) or None,
            prompt=prompt,
        )

    def _accept(self, reply: Reply, event: ModelCalled) -> Message:
        acts = event.purpose == "act"
        for name in FIGURES:
            setattr(event, name, getattr(reply, name))
        parts: dict[str, Any] = {"calls": reply.calls if acts else (), "reasoning": reply.reasoning}
        message = event.reply = self.counter.new_message(
            "assistant", reply.text, id=self.state.transcript.next_id, **parts
        )
        _reject_unusable(self.state, event, message)
        event.status = "ok"
        if acts:
            event.messages, event.reply = (message,), None
            if event.input_tokens:
                event.estimate_error = round(event.estimated_tokens / event.input_tokens - 1, 4)
        return message


def _reject_unusable(state: State, event: ModelCalled, reply: Message) -> None:
    if event.purpose in ("act", JUDGE) and _was_truncated(event, state.window):
        sizes = f"{event.input_tokens:,} of about {event.estimated_tokens:,} tokens"
        failure = ModelFailure("overflow", f"The server silently cut the request: it read {sizes}.", 200)
        failure.reported_tokens = event.input_tokens
        raise failure
    if event.purpose == JUDGE and event.finish_reason in CAPPED:  # a word on the way to a verdict may look like one
        raise ModelFailure("capped", "The reply was cut off by the limit on its length.", 200)
    if reply.calls:
        return
    if not reply.text.strip():
        if event.finish_reason == "content_filter":
            raise ModelFailure("content_filter", "The provider's filter withheld the reply.", 200)
        raise ModelFailure(
            "empty", f"The model's reply was empty (finish reason: {event.finish_reason or 'none'}).", 200
        )
    if state.transcript.tools and _MARKUP.search(reply.text) and _MARKUP.search(unquoted(reply.text)):
        raise ModelFailure(
            "markup", "The model wrote a tool call as text, which the server did not read as a call.", 200
        )


def _was_truncated(event: ModelCalled, window: Window) -> bool:
    """Ollama drops what does not fit, and only its usage shows it. Some gateways report cached tokens apart."""
    is_large = event.estimated_tokens > SMALLEST_TRUNCATED_REQUEST and event.input_tokens >= SMALLEST_WINDOW
    cache = event.cached_tokens + event.cache_write_tokens
    reported = event.input_tokens + (cache if cache > event.input_tokens else 0)
    return is_large and reported < window.least_report(event)
