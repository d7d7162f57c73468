"""Runs today's code against a recording, and finds the first request that differs."""

import difflib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

from harness.analysis.playback import Halt, Playback, PlaybackCounter, PlaybackModel
from harness.analysis.requests import PastRequest, request_of
from harness.attachments import File
from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.wires.chat import wire_message, wire_tool
from harness.runtime.config import AgentConfig
from harness.runtime.job import Job
from harness.runtime.runner import run_job
from harness.runtime.start import StartingPoint
from harness.state import State
from harness.variant import INSTRUCTIONS_DIGEST, PARTS, Variant, recorded_as
from harness_telemetry.events import Edited, Event, FellBack, HandedOff, ModelCalled, Started
from harness_telemetry.journal import RunRow
from harness_telemetry.messages import Message, ToolSpec
from harness_telemetry.redaction import REDACTED
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import Reason

MOST_DIFF_LINES = 200
_CUT_SHORT = (Reason.CANCELLED, Reason.SYSTEM_ERROR)


@dataclass(frozen=True)
class Divergence:
    step: int
    words: str
    diff: str = ""


async def replay(
    row: RunRow, inherited: Sequence[Event], events: Sequence[Event], variant: Variant | None = None
) -> Divergence | None:
    """Each segment is replayed from the state that it was recorded with."""
    starts = [place for place, each in enumerate(events) if isinstance(each, Started) and each.policy]
    counter = PlaybackCounter([*inherited, *events])
    for first, last in pairwise([*starts, len(events)]):
        segment = _Segment([*inherited, *events[:first]], events[first:last])
        if found := await segment.replay(row, variant, counter):
            return found
    return None


class _Segment:
    def __init__(self, before: Sequence[Event], events: Sequence[Event]) -> None:
        assert isinstance(events[0], Started)
        self._before, self._start, self._playback = before, events[0], Playback(events)
        state = State.of(before)
        self._passed_guards, self._requests = state.progress.passed_guards, _requests(state, events)
        self._next = next(self._requests, None)
        self._found: Divergence | None = None
        self._alike: set[tuple[Message, Message]] = set()
        self._step = 0

    async def replay(self, row: RunRow, variant: Variant | None, counter: PlaybackCounter) -> Divergence | None:
        start, ended = self._start, self._playback.ended
        task = next((each.text for each in start.messages), "")
        edit = next((each for each in self._playback.events if isinstance(each, Edited)), None)
        point = StartingPoint(row.labels, None, State.of(self._before), bool(task), start.resumed, None, edit, counter)
        result, past = None, self._next
        if variant and past and (part := _unrecorded_part(variant, start, past.event)):
            return Divergence(past.event.step, f"The variant has another {part}, whose replies only a fork can show.")
        with suppress(Halt):
            files = tuple(File.recorded(file) for each in start.messages for file in each.files)
            job = Job(task, row.run_id, True, history=start.history, files=files)
            result = await run_job(self._config(row, variant), job, point)
        if self._found:
            return self._found
        if self._next and self._next.event.status != "cancelled":
            then = f"ends as {result.reason}" if result else "needs a result that was never recorded"
            return Divergence(self._next.event.step, f"The run made another request here, and the replay {then}.")
        if result and ended and ended.reason not in _CUT_SHORT:
            recorded, replayed = (f"{each.outcome} ({each.reason})" for each in (ended, result))
            if recorded != replayed:
                return Divergence(ended.steps, f"The run ended as {recorded}, and the replay as {replayed}.")
        return None

    def _config(self, row: RunRow, variant: Variant | None) -> AgentConfig:
        start = self._start
        recorded = start.policy or {}
        knobs = {name: value for name, value in recorded.items() if name not in (*PARTS, INSTRUCTIONS_DIGEST)}
        policy = (variant or recorded_as(knobs)).replace(
            retry_seconds=0, deadline_seconds=None, model=None, base_url=None, temperature=None
        )
        # The recording already has its own variant's instructions, with those of the output type.
        if start.own_instructions or policy.policy.get(INSTRUCTIONS_DIGEST) == recorded.get(INSTRUCTIONS_DIGEST):
            policy = policy.replace(instructions=None)
        if policy.policy.get("tools") == recorded.get("tools"):
            policy = policy.replace(tools=None)
        return self._agent(row.agent, start, policy, 0).under(policy)

    def _agent(self, name: str, start: Started, policy: Variant, first: int) -> AgentConfig:
        """From the event at `first` until it hands the task on."""
        events = self._playback.events
        last = next((at for at in range(first, len(events)) if isinstance(events[at], HandedOff)), len(events))
        playback, handed = Playback(events[first:last], self._playback.ended), next(iter(events[last:]), None)
        other = next((each for each in playback.events if isinstance(each, FellBack) and each.target == "model"), None)
        handoffs: dict[str, Callable[[], AgentConfig]] = {each.handoff: _halt for each in start.tools if each.handoff}
        if isinstance(handed, HandedOff) and handed.start:
            handoffs[handed.target] = partial(self._agent, handed.target, handed.start, policy, last + 1)
        return AgentConfig(
            name,
            PlaybackModel(start.model, start.window, start.max_tokens, self._answer),
            policy,
            Sinks.silent(),
            start.instructions,
            start.constraints,
            playback.tools(start.tools),
            playback.graders(),
            fallback_model=PlaybackModel(other.substitute, other.window, other.max_tokens, self._answer)
            if other
            else None,
            guards=playback.guards(0 if start.has_task else self._passed_guards),
            handoffs=handoffs,
            is_playback=True,
        )

    def _answer(self, request: Request) -> Reply:
        past, ended = self._next, self._playback.ended
        is_past_the_deadline = ended and ended.reason == Reason.TIMEOUT and request.purpose != "wrap_up"
        if is_past_the_deadline and (not past or past.event.purpose == "wrap_up"):
            raise TimeoutError
        if not past:
            if ended and ended.reason not in (*_CUT_SHORT, Reason.TIMEOUT):
                words = f"The run ended here as {ended.reason}, and the replay makes another request."
                self._found = Divergence(self._step, words)
            raise Halt
        self._step = past.event.step
        if not self._is_same(past, request):
            self._found = _divergence(past, request)
            raise Halt
        self._next = next(self._requests, None)
        return self._playback.reply_to(past.event)

    def _is_same(self, past: PastRequest, request: Request) -> bool:
        if len(past.messages) != len(request.messages) or _tools(past.tools) != _tools(request.tools):
            return False
        new = set(zip(past.messages, request.messages, strict=True)) - self._alike
        self._alike |= new
        return all(wire_message(then) == wire_message(now) and then.files == now.files for then, now in new)


def _halt() -> AgentConfig:
    raise Halt


def _unrecorded_part(variant: Variant, start: Started, asked: ModelCalled) -> str:
    policy, offered = start.policy or {}, {each.name for each in start.tools}
    differs = {
        "model": variant.model not in (None, start.model),
        "endpoint": variant.base_url not in (None, policy.get("base_url")),
        "temperature": variant.temperature not in (None, asked.temperature, policy.get("temperature")),
        "tool": not offered.union(policy.get("tools", ())).issuperset(variant.tools or ()),
    }
    return next((part for part, is_other in differs.items() if is_other), "")


def _requests(state: State, events: Sequence[Event]) -> Iterator[PastRequest]:
    for event in events:
        if isinstance(event, ModelCalled) and not event.is_judging:  # a judge's verdict is replayed as any check's
            yield request_of(event, state, with_hooks=False)
        state.fold(event)


def _tools(specs: Sequence[ToolSpec]) -> list[str]:
    return [f"[tool] {json.dumps(wire_tool(each)['function'], ensure_ascii=False)}" for each in specs]


def _lines(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[str]:
    lines = _tools(tools)
    for each in messages:
        wire = wire_message(each)
        lines += [f"[{wire.pop('role')}]", *wire.pop("content").split("\n")]
        lines += [json.dumps(wire, ensure_ascii=False)] if wire else []
    return lines


def _divergence(past: PastRequest, request: Request) -> Divergence:
    then, now = _lines(past.messages, past.tools), _lines(request.messages, request.tools)
    diff = list(islice(difflib.unified_diff(then, now, "recorded", "replayed", lineterm=""), MOST_DIFF_LINES))
    hint = " A secret was redacted from the journal, which can move a cut." if REDACTED in "".join(then) else ""
    return Divergence(past.event.step, f"The request differs.{hint}", "\n".join(line[:2000] for line in diff))
