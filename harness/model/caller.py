"""Gets one usable reply: records each attempt, and retries those that another attempt can mend."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from harness.model.backoff import Backoff
from harness.model.failures import ModelFailure
from harness.model.hooked import ModelHooks
from harness.model.keys import without_keys
from harness.model.mend import mend, mend_look
from harness.model.model import Model
from harness.model.prose import unquoted
from harness.model.reply import FIGURES, Reply
from harness.model.request import Request
from harness.model.runaway import RUNAWAY
from harness.model.tokens import Counter
from harness.state import State
from harness.state.window import Window
from harness.variant import Variant
from harness_telemetry.events import ModelCalled, Repaired
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder
from harness_telemetry.vocabulary import CAPPED, JUDGE, TRANSIENT, UNUSABLE

MOST_NUDGES = 2
MOST_DIALECT_CHANGES = 5
REFLECTION_TOKENS = 300
SMALL_WINDOW = 8192
SMALLEST_LIMIT = 256
LOOK_TOKENS = 96  # a second look is of use only if it makes a call
MANY_CALLS = 4  # in a reply that our first limit cut off
THINKING_TOKENS = 3000  # a hosted model may think without showing it
SMALLEST_TRUNCATED_REQUEST = 1500
SMALLEST_WINDOW = 200  # a report under this is nonsense, not a truncation

_RETRIED_ONCE = ("summarize", "reflect", JUDGE)
_NUDGES = {
    "runaway": "Your last reply repeated itself without end. Make one call, or give a short answer.",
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
    schema: dict[str, Any] | None = None  # of the answer
    hooks: ModelHooks | None = None
    _encoded: dict[Any, Any] = field(default_factory=dict)
    _run_habits: dict[Any, frozenset[str]] = field(default_factory=dict)
    _writes_at_length: bool = False
    _has_timed_out: bool = False

    @property
    def model(self) -> Model:
        return (self.state.progress.model_fallback and self.fallback_model) or self.first_model

    async def call(self, purpose: str, prompt: tuple[Message, ...] = (), standalone: bool = False) -> Message:
        """Only an `act` request offers tools and has its reply join the context. Raises ModelFailure."""
        is_optional = purpose != "act" or self.state.progress.is_looking_again
        retries = (
            min(self.variant.model_retries, purpose in _RETRIED_ONCE) if is_optional else self.variant.model_retries
        )
        failures = nudges = dialects = 0
        nudge: tuple[Message, ...] = ()
        while True:
            request = self._request(purpose, prompt + nudge, standalone)
            try:
                with self._attempt(self._event(request, prompt + nudge, standalone)) as event:
                    sending = self.hooks.send(self.model, request, event) if self.hooks else self.model.send(request)
                    message, repair = self._take(await sending, request, event)
                if repair:
                    self.recorder.record(repair)
                return message
            except ModelFailure as failure:
                attempt, wait = nudges + dialects + 1, cast(float | None, 0)
                if failure.status == "dialect" and dialects < MOST_DIALECT_CHANGES:
                    dialects += 1
                elif failure.status == "capped" and not is_optional:
                    self._writes_at_length = True
                elif failure.status in UNUSABLE and not is_optional and nudges < min(retries, MOST_NUDGES):
                    nudges, nudge = nudges + 1, (self.counter.note(_NUDGES[failure.status], self.state),)
                elif failure.status in TRANSIENT and failures < retries:
                    attempt = failures = failures + 1
                    wait = failure.wait
                    self._has_timed_out |= failure.status == "timeout"
                else:
                    raise
                if not await self.backoff.wait(JUDGE if purpose == JUDGE else "model", failure.status, attempt, wait):
                    raise

    @contextmanager
    def _attempt(self, event: ModelCalled) -> Iterator[ModelCalled]:
        with self.recorder.scope(event):
            try:
                yield event
            except ModelFailure as failure:
                event.status, event.note, event.http_status = failure.status, str(failure), failure.http_status
                raise

    def _take(self, reply: Reply, request: Request, event: ModelCalled) -> tuple[Message, Repaired | None]:
        try:
            repair = self._mend(reply, request) if request.tools else None
        finally:
            message = self._keep(reply, event)  # a reply that is rejected is on record too
        self._accept(message, event)
        return message, repair

    def _request(self, purpose: str, prompt: tuple[Message, ...], standalone: bool) -> Request:
        transcript, acts = self.state.transcript, purpose == "act"
        messages, tools = prompt if standalone else transcript.request(prompt), transcript.tools if acts else ()
        is_shown = purpose == "wrap_up" or (acts and not self.state.progress.is_looking_again)
        on_text = self.on_text if is_shown else None
        is_watched = bool(tools) and self.variant.stop_runaways
        # Only a stream shows whether a reply that timed out was late or endless.
        streams = self.stream or (is_watched and self._has_timed_out)
        limit = self._first_limit() if is_watched and not streams else self._limit_of_aside(purpose)
        request = Request(messages, tools, purpose, streams, on_text, limit, self._encoded, is_watched)
        request.idle_tools, request.prompt_length = () if acts or standalone else transcript.tools, len(prompt)
        request.files, request.schema = transcript.files, self.schema if acts else None
        request.run_habits = self._run_habits
        return request

    def _first_limit(self) -> int | None:
        """Small local models run away most, and write slowest. A reply that is only long is then asked for again."""
        model, window = self.model, self.state.window
        is_small = 0 < window.size <= SMALL_WINDOW and not (model.is_remote or model.max_tokens or model.stream)
        if is_small and self.state.progress.is_looking_again:
            return LOOK_TOKENS
        return max(window.answer_room, SMALLEST_LIMIT) if is_small and not self._writes_at_length else None

    def _mend(self, reply: Reply, request: Request) -> Repaired | None:
        is_cut_by_us = request.max_tokens and reply.output_tokens == request.max_tokens
        if is_cut_by_us and reply.finish_reason != RUNAWAY:
            reply.finish_reason = RUNAWAY if len(reply.calls) > MANY_CALLS else "length"  # Ollama may say `tool_calls`
        repair = mend(reply, request, self.variant)
        if self.state.progress.is_looking_again:
            repair = mend_look(reply, request, self.variant) or repair
        if request.max_tokens and reply.finish_reason in CAPPED and reply.output_tokens >= request.max_tokens:
            raise ModelFailure("capped", "The reply is long and does not repeat itself, so it is asked for whole.", 200)
        return repair

    def _limit_of_aside(self, purpose: str) -> int | None:
        """A small model can go on with a summary without end. One that reasons needs more room than we can know."""
        limit = {"summarize": 2 * self.variant.summary_words, "reflect": REFLECTION_TOKENS}.get(purpose)
        if not limit or any(step.asked.reasoning_tokens or step.reply.reasoning for step in self.state.progress.steps):
            return None
        return limit + (THINKING_TOKENS if self.model.is_remote else 0)

    def _event(self, request: Request, prompt: tuple[Message, ...], standalone: bool) -> ModelCalled:
        model, transcript, window = self.model, self.state.transcript, self.state.window
        counted = sum(message.tokens for message in prompt) + (0 if standalone else transcript.tokens)
        profile = model.profile_for(request)
        return ModelCalled(
            model=model.name,
            provider=model.provider,
            api=profile.api,
            habits=tuple(sorted(profile.habits)),
            server=model.host,
            port=model.port,
            purpose=request.purpose,
            streamed=model.stream or request.stream,
            temperature=model.temperature,
            max_tokens=model.limit_for(request) or 0,
            offers_tools=bool(request.tools),
            standalone=standalone,
            compacted=transcript.compacted and not standalone,
            counted_by=self.counter.method,
            counted_tokens=counted,
            estimated_tokens=counted if standalone else window.estimate(counted),
            fill=round(window.fill(counted), 4) if request.purpose == "act" else 0,
            reasoning_mode=profile.reasoning if profile.api == "chat" and profile.reasoning != "echo" else "",
            settings=without_keys(model.settings(request)) or None,
            prompt=prompt,
        )

    def _keep(self, reply: Reply, event: ModelCalled) -> Message:
        acts = event.purpose == "act"
        for name in FIGURES:
            setattr(event, name, getattr(reply, name))
        parts: dict[str, Any] = {"calls": reply.calls if acts else (), "reasoning": reply.reasoning}
        message = event.reply = self.counter.new_message(
            "assistant", reply.text, id=self.state.transcript.next_id, **parts
        )
        return message

    def _accept(self, message: Message, event: ModelCalled) -> None:
        _reject_unusable(self.state, event, message)
        event.status = "ok"
        if event.purpose == "act":
            event.messages, event.reply = (message,), None
            if event.input_tokens:
                event.estimate_error = round(event.estimated_tokens / event.input_tokens - 1, 4)


def _reject_unusable(state: State, event: ModelCalled, reply: Message) -> None:
    # What a provider counts for a file is only guessed at.
    is_counted = not (state.transcript.files and any(each.files for each in state.transcript.context.values()))
    if event.purpose in ("act", JUDGE) and is_counted and not event.hooked and _was_truncated(event, state.window):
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
