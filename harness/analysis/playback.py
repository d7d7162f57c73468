"""Stand-ins that answer from the journal: for the model, the tools, the checks and the count of tokens."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from harness.attachments import File
from harness.context.reader import READER
from harness.control.graders import Grader, Submission, Verdict
from harness.model.failures import ModelFailure
from harness.model.model import Model
from harness.model.reply import FIGURES, Reply
from harness.model.request import Request
from harness.model.tokens import ESTIMATE, Counter
from harness.model.wires.chat import wire_tool
from harness.tools.context import ActiveCall
from harness.tools.declare import Tool
from harness.tools.execute import INSTEAD
from harness.tools.results import Attempt
from harness_telemetry import events as kinds
from harness_telemetry.events import Checked, Decided, Ended, Event, FellBack, ModelCalled, ToolCalled
from harness_telemetry.messages import Call, ToolSpec
from harness_telemetry.vocabulary import Reason

NEVER = 1e9  # seconds; a wait that makes the harness give up


class Halt(asyncio.CancelledError):
    """The recording has no more, or the replay has left it."""


class Playback:
    """What one segment of a run recorded."""

    def __init__(self, events: Sequence[Event], ended: Ended | None = None) -> None:
        self.events = events
        self.ended = ended or next((each for each in events if isinstance(each, Ended)), None)
        self.results = {(each.result_id, each.tool): each for each in events if isinstance(each, ToolCalled)}

    def interruption(self) -> BaseException:
        return TimeoutError() if self.ended and self.ended.reason == Reason.TIMEOUT else Halt()

    def reply_to(self, asked: ModelCalled) -> Reply:
        if asked.status == "cancelled":
            raise self.interruption()
        if message := asked.reply or next(iter(asked.messages), None):
            figures = {name: getattr(asked, name) for name in FIGURES}
            return Reply(message.text, message.calls, message.reasoning, **figures)
        # The wait depended on the clock, and the window on the provider's words. The next event tells both.
        following = next((each for each in self.events if each.seq == asked.seq + 1), None)
        window = following.window if isinstance(following, kinds.Overflowed) else 0
        wait = 0 if isinstance(following, kinds.Retried) else NEVER
        raise ModelFailure(asked.status, asked.note, asked.http_status, wait, window)

    def tools(self, specs: Iterable[ToolSpec]) -> dict[str, Tool]:
        return {spec.name: _PlaybackTool(spec, self) for spec in specs}

    def graders(self) -> tuple[Grader, ...]:
        verdicts: dict[tuple[str, str], deque[Checked]] = {}
        for each in self.events:
            if isinstance(each, Checked) and each.source not in ("score", "require_tool", "guard"):
                verdicts.setdefault((each.source, each.check), deque()).append(each)
        return tuple(self._grader(*named, left) for named, left in verdicts.items())

    def guards(self, passed_before: int) -> tuple[Grader, ...]:
        asked = [each for each in self.events if isinstance(each, Checked) and each.source == "guard"]
        return tuple(self._grader("guard", each.check, deque([each])) for each in asked[:1] * passed_before + asked)

    def _grader(self, source: str, name: str, left: deque[Checked]) -> Grader:
        async def grade(submission: Submission) -> Verdict:
            if not left or left[0].status == "cancelled":
                raise self.interruption()
            recorded = left.popleft()
            return Verdict(cast(Any, recorded.status), recorded.detail, recorded.value)

        return Grader(source, name, grade)


class PlaybackModel(Model):
    def __init__(self, name: str, window: int, max_tokens: int, answer: Callable[[Request], Reply]) -> None:
        limits: dict[str, Any] = {"context_window": window or None, "max_tokens": max_tokens or None}
        super().__init__(name, base_url="http://localhost", api_key="none", **limits)
        self._answer = answer

    async def send(self, request: Request) -> Reply:
        return self._answer(request)


class _PlaybackTool(Tool):
    def __init__(self, spec: ToolSpec, playback: Playback) -> None:
        self.name, self.spec, self.options, self._playback = spec.name, spec, {}, playback
        fell = (each for each in playback.events if isinstance(each, FellBack) and each.source == spec.name)
        instruction = next((each.messages[0].text.rpartition(INSTEAD)[2] for each in fell if each.messages), None)
        writes = any(each.writes for each in playback.results.values() if each.tool == spec.fallback)
        other = ToolSpec(spec.fallback, "", {}, idempotent=not writes)
        self.fallback = _PlaybackTool(other, playback) if spec.fallback else instruction

    def objection(self, arguments: str, context: ActiveCall) -> str:
        return ""

    def needs_approval(self, arguments: str, context: ActiveCall) -> bool:
        return any(isinstance(each, Decided) and each.result_id == context.result_id for each in self._playback.events)

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        called = self._playback.results.get((context.result_id, self.name))
        if not called or called.status == "cancelled":
            raise self._playback.interruption() if called else Halt()
        context.accounts[0].add(called)
        result = called.messages[0]
        return Attempt(
            called.status, result.text, called.error, called.note, files=tuple(map(File.recorded, result.files))
        )


class PlaybackCounter(Counter):
    """Text that the journal holds counts as it did then, whichever vocabulary this machine has."""

    def __init__(self, events: Iterable[Event]) -> None:
        super().__init__("recorded", ESTIMATE.text)
        self._known: dict[Any, int] = {}
        for event in (each.start if isinstance(each, kinds.HandedOff) and each.start else each for each in events):
            messages = list(event.messages)
            if isinstance(event, ModelCalled):
                messages += filter(None, (*event.prompt, event.reply))
            elif isinstance(event, kinds.Started):
                messages += filter(None, [event.system, *event.history])
                self._known[json.dumps(list(map(wire_tool, event.tools)), ensure_ascii=False)] = event.tool_tokens
            elif isinstance(event, kinds.Trimmed) and event.reader:
                self._known[json.dumps(wire_tool(READER))] = event.reader_tokens
            self._known |= {_key(each.text, each.calls): each.text_tokens for each in messages}

    def text(self, text: str) -> int:
        return self._known.get(text) or ESTIMATE.text(text)

    def message(self, text: str, calls: Iterable[Call] = ()) -> int:
        return self._known.get(_key(text, calls)) or ESTIMATE.message(text, calls)


def _key(text: str, calls: Iterable[Call]) -> tuple[str, ...]:
    return text, *(each.name + each.arguments for each in calls)
