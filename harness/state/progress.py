"""How the current task is going: what stuck detection, reflection and blame look at."""

import json
from dataclasses import dataclass, field

from harness.state.transcript import Transcript
from harness_telemetry import events
from harness_telemetry.events import Event, ModelCalled, Reduction, ToolCalled
from harness_telemetry.lazy import lazy
from harness_telemetry.messages import Call, Message
from harness_telemetry.vocabulary import MODEL_MISTAKES, TOOL_FAULTS


def canonical(call: Call) -> tuple[str, str]:
    """A call apart from its id and from the order and spacing of its arguments."""
    try:
        return call.name, call.raw or json.dumps(json.loads(call.arguments), sort_keys=True, ensure_ascii=False)
    except (ValueError, RecursionError):  # redaction in the journal can leave arguments that no longer parse
        return call.name, call.arguments


@dataclass(eq=False)
class Step:
    """A reply, with the last word on each of its calls."""

    asked: ModelCalled
    results: dict[int, ToolCalled] = field(default_factory=dict)

    @property
    def reply(self) -> Message:
        return self.asked.messages[0]

    @lazy
    def calls(self) -> list[tuple[str, str]]:
        return sorted(map(canonical, self.reply.calls))

    @lazy
    def returns(self) -> list[str]:
        """Read only once every call has its result."""
        return sorted(each.messages[0].text for each in self.results.values())

    @property
    def failed(self) -> bool:
        statuses = [each.status for each in self.results.values()]
        return bool(statuses) and all(status in TOOL_FAULTS + MODEL_MISTAKES for status in statuses)


class Progress:
    def __init__(self, transcript: Transcript) -> None:
        self.steps: list[Step] = []
        self.answer: Message | None = None  # given, and not sent back by a check
        self.faults: dict[str, ToolCalled] = {}  # crashes and timeouts that nothing has made good
        self.model_failure: ModelCalled | None = None
        self.model_fallback: events.FellBack | None = None
        self.overflow: events.Overflowed | None = None
        self.failed_checks: list[events.Checked] = []
        self.rejection: events.Checked | None = None  # the latest check or score that failed
        self.cut_short: ModelCalled | None = None  # the request that was under way when the run was stopped
        self.late_results: dict[str, events.ReturnedLate] = {}
        self.edited: set[int] = set()
        self.warnings: dict[str, events.Warned] = {}
        self.decisions: dict[int, events.Decided] = {}
        self.second_look: events.LookedAgain | None = None
        self.first_answer: Message | None = None  # which stands if that look gives no other
        self._first_faults: dict[str, ToolCalled] = {}
        self.handoff = ""  # the agent that a call has asked for, until it has taken over
        self.passed_guards = 0
        self.hook_refusal: events.Hooked | None = None
        self.reflected_at = 0
        self.reduction: Reduction | None = None
        self.owes_reminder = False
        self.refetches: list[tuple[int, Reduction]] = []  # a step that asked again for what that reduction removed
        self.outage_seconds = 0.0
        self._removed: dict[tuple[str, str], Reduction] = {}
        self._transcript = transcript

    @property
    def is_looking_again(self) -> bool:
        """Whether the next request is the second look itself."""
        return bool(self.first_answer and self.first_answer is self.steps[-1].reply)

    @property
    def last_word(self) -> Step:
        """The step that gave the answer, which a fruitless second look may follow. Without an answer, the last."""
        if not self.answer:
            return self.steps[-1]
        return next((each for each in reversed(self.steps) if each.reply is self.answer), self.steps[-1])

    def fold(self, event: Event) -> None:
        match event:
            case ModelCalled():
                self._model_called(event)
            case ToolCalled():
                self._tool_called(event)
            case Reduction():
                self._reduced(event)
            case events.Checked(source="guard"):
                self.passed_guards += event.status == "pass"
            case events.Checked(status="fail"):
                self.rejection = event
                if event.messages:
                    self.failed_checks.append(event)
                    self.answer = None
            case events.ReturnedLate():
                self.late_results[event.tool] = event
            case events.LookedAgain(status="asked"):
                self.second_look, self.first_answer, self.answer = event, self.answer, None
                self._first_faults = dict(self.faults)
            case events.LookedAgain(status="withdrawn"):
                self.second_look, self.first_answer, self.answer = event, None, self.first_answer
                self.faults = self._first_faults
            case events.Warned():
                self.warnings[event.about] = event
            case _:
                self._other(event)

    def _other(self, event: Event) -> None:
        match event:
            case events.Started():
                self.model_fallback, self.outage_seconds = None, 0
            case events.HandedOff(cause="call") if event.start:  # one that failed is made again at a resumption
                self.handoff = ""
            case events.Hooked(action="refused"):
                self.hook_refusal = event
            case events.Reflected():
                self.reflected_at = len(self.steps)
            case events.Reminded():
                self.owes_reminder = False
            case events.Retried(target="model"):
                self.outage_seconds += event.seconds
            case events.FellBack(target="model"):
                self.model_fallback = event
            case events.Overflowed():
                self.overflow = event
            case events.Decided():
                self.decisions[event.result_id] = event
            case events.Edited():
                self.edited.update(event.edited)
                self.faults = {tool: each for tool, each in self.faults.items() if each.result_id not in event.edited}

    def _model_called(self, event: ModelCalled) -> None:
        if event.purpose != "act":
            return
        self.cut_short = event if event.status == "cancelled" else None
        if event.status != "ok":
            self.model_failure = event if event.error else self.model_failure
            self.outage_seconds += event.seconds if event.error else 0
            return
        step = Step(event)
        self.steps.append(step)
        self.answer = None if step.reply.calls else step.reply
        if not self._removed:
            return
        for call in step.calls:
            if (reduction := self._removed.pop(call, None)) and not self._is_in_sight(call):
                self.refetches.append((len(self.steps), reduction))

    def _is_in_sight(self, call: tuple[str, str]) -> bool:
        """Whether the model can see a whole result of this call: a newer one, or one that was recalled."""
        transcript = self._transcript
        whole = (each for each in transcript.context.values() if each.tool == call[0] and not each.kind)
        return any(canonical(transcript.calls[each.id]) == call for each in whole)

    def _tool_called(self, event: ToolCalled) -> None:
        if event.status == "ok" and (spec := self._transcript.spec(event.tool)) and spec.handoff:
            self.handoff = spec.handoff
        if self.first_answer and self._overtakes_first_answer(event):
            self.first_answer = None
        self.steps[-1].results[event.result_id] = event
        if event.status in TOOL_FAULTS:
            self.faults[event.tool] = event
        elif event.status == "ok" and self.faults:
            for spec in self._transcript.tools:
                if event.tool in (spec.name, spec.fallback):
                    self.faults.pop(spec.name, None)
            self.faults.pop(event.tool, None)

    def _overtakes_first_answer(self, event: ToolCalled) -> bool:
        """Whether the answer from before a second look can no longer be the run's last word."""
        trigger = self.second_look.trigger if self.second_look else ""
        if self.handoff or trigger == "written_call":
            return True
        is_news = event.status not in (*MODEL_MISTAKES, "refused")
        return is_news and (event.writes or trigger != "unfinished")  # one more look-up disproves nothing

    def _reduced(self, event: Reduction) -> None:
        if event.tokens_after == event.tokens_before and not event.dropped:
            return
        self.reduction = event
        strategy, shortened = (event.strategy, event.shortened) if isinstance(event, events.Trimmed) else ("", ())
        self.owes_reminder |= bool(event.dropped) or strategy == "mask"
        for each in (*event.dropped, *shortened):
            if call := self._transcript.calls.get(each):
                self._removed[canonical(call)] = event
