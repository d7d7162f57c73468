"""Turns a run's operations into our events, so that every reader of the journal takes it as any other run."""

import hashlib
import os
from collections.abc import Sequence

from msgspec.structs import replace

from harness.analysis.foreign import statuses
from harness.analysis.foreign.operation import Operation
from harness.analysis.foreign.traces import Group
from harness.model.tokens import ESTIMATE
from harness.state import State
from harness.state.progress import canonical
from harness_telemetry.events import Event, ModelCalled, Started, Stepped, ToolCalled, Trimmed
from harness_telemetry.messages import Call, Message, ToolSpec
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import RECEIVED, TOOL_FAULTS, UNKNOWN_TOOL

NOT_SENT = "[Not captured.]"

_CAPPED = ("max_tokens", "max_output_tokens")


class Rebuilder:
    def __init__(self, group: Group) -> None:
        self.group, self.state, self.events = group, State(), list[Event]()
        self.root_id = group.root.id if group.root else os.urandom(8).hex()
        self.models = group.of_kind("model")
        self.has_content = any(message.text for each in self.models for message in each.messages)
        self._start()
        tools = group.of_kind("tool")
        for model, following in zip(self.models, [*self.models[1:], None], strict=False):
            count = next(
                (n for n, each in enumerate(tools) if following and each.started >= following.started), len(tools)
            )
            ran, tools = ([], tools) if model.failed else (tools[:count], tools[count:])
            self._step(model, ran, following)
        for model in (each for each in group.guarding if each.kind == "model"):  # these are no steps
            asked = self._model_call(model, [], len(self.state.progress.steps))
            self.add(replace(asked, purpose="judge", messages=()), model.started, model.ended, model.id)

    def add(self, event: Event, started: int, ended: int, span_id: str = "", parent_id: str = "") -> None:
        event.seq, event.started, event.ended = len(self.events) + 1, started, ended
        event.span_id = span_id or (os.urandom(8).hex() if event.HAS_SPAN else "")
        event.parent_id = parent_id or self.root_id
        self.state.fold(event)
        self.events.append(event)

    def _start(self) -> None:
        group, first = self.group, self.models[0] if self.models else Operation("model")
        system = "\n\n".join(each.text for each in first.messages if each.role in ("system", "developer"))
        turns = [each for each in first.messages if each.role in ("user", "assistant", "tool")]
        last = max((place for place, each in enumerate(turns) if each.role == "user"), default=len(turns))
        history = _paired(turns[:last])
        task = self._counted(Message("user", turns[last].text if turns[last:] else "", len(history) + 1, "task"))
        listed = {spec.name: spec for each in self.models for spec in each.tools}
        called = {spec.name: spec for each in group.of_kind("tool") for spec in each.tools if spec.description}
        setup = repr([system, first.name, sorted((each.name, each.description) for each in listed.values())])
        start = Started(
            trace_id=group.trace_id,
            caller_id=group.root.parent_id if group.root else "",
            model=_label(first.name),
            provider=_label(first.provider),
            policy={"name": RECEIVED},
            fingerprint=hashlib.sha256(setup.encode()).hexdigest()[:20],
            system=self._counted(Message("system", system)) if system else None,
            tools=tuple((called | listed).values()),
            user=next((each.user for each in group.all if each.user), ""),
            tags=next((each.tags for each in group.all if each.tags), ()),
            conversation=next((each.conversation for each in group.all if each.conversation), ""),
            history=tuple(map(self._counted, history)),
            messages=(task,),
            framework=sentence(group.all[0].framework, 100),
            may_lack_tools=not listed,
        )
        began = min(each.started for each in group.all)
        self.add(start, began, began)

    def _step(self, model: Operation, tools: list[Operation], following: Operation | None) -> None:
        number, step_id = len(self.state.progress.steps) + 1, os.urandom(8).hex()
        if trim := self._trim_before(model):
            self.add(replace(trim, step=number), model.started, model.started, parent_id=step_id)
        asked = self._model_call(model, tools, number)
        self.add(asked, model.started, model.ended, model.id, step_id)
        answers = {each.call_id: each.text for each in (following.messages if following else ()) if each.role == "tool"}
        unmatched, made = list(tools), list[tuple[ToolCalled, tuple[int, int, str]]]()
        ids = {call.id for each in asked.messages for call in each.calls}
        for result_id, call in list(self.state.transcript.waiting.items()) if asked.messages else ():
            if ran := _span_of(call, unmatched, ids):
                unmatched.remove(ran)
            last_word = "" if ran or following else self._last_word(call)
            if (ran and ran.stage != "deferred") or following or last_word:
                event = self._tool_call(call, ran, answers.get(call.id, last_word), result_id, number)
                made.append((event, (ran.started, ran.ended, ran.id) if ran else (model.ended, model.ended, "")))
        # Faults come last, since a call that was made beside a crash does not make it good.
        for event, times in sorted(made, key=lambda each: each[0].status in TOOL_FAULTS):
            self.add(event, *times, step_id)
        self.add(Stepped(step=number), model.started, max(each.ended for each in (model, *tools)), step_id)

    def _last_word(self, call: Call) -> str:
        """A call of a tool that does not exist has no span, and may be what ended the run."""
        is_named = any(each.failed and f"'{call.name}'" in each.words for each in self.group.all)
        return f"Unknown tool: {call.name}" if is_named and not self.state.transcript.spec(call.name) else ""

    def _model_call(self, model: Operation, tools: list[Operation], step: int) -> ModelCalled:
        event = ModelCalled(
            step=step, model=_label(model.name), provider=_label(model.provider), purpose="act", status="ok"
        )
        event.offers_tools, event.response_model = bool(self.state.start.tools), sentence(model.response_model, 200)
        event.finish_reason = "length" if model.finish_reason.lower() in _CAPPED else sentence(model.finish_reason, 50)
        event.input_tokens, event.output_tokens, event.cached_tokens = (
            model.input_tokens,
            model.output_tokens,
            model.cached_tokens,
        )
        event.estimated_tokens, event.cost = model.input_tokens, model.cost
        if model.failed:
            event.status, event.http_status = statuses.of_model(model)
            event.error, event.note = (
                event.status * (event.status != "cancelled"),
                sentence(model.words or model.error or "No reason was given."),
            )
            return event
        reply = model.reply or Message("assistant")
        calls = reply.calls or tuple(Call(each.call_id, each.name, _arguments(each)) for each in tools)
        first_id = self.state.transcript.next_id
        calls = tuple(replace(each, id=each.id or f"call{place}") for place, each in enumerate(calls, first_id))
        event.messages = (self._counted(Message("assistant", reply.text, first_id, calls=calls)),)
        return event

    def _tool_call(self, call: Call, ran: Operation | None, answer: str, result_id: int, step: int) -> ToolCalled:
        spec = self.state.transcript.spec(call.name)
        said = answer or (ran and (ran.output or (ran.failed and ran.words and f"Error: {ran.words}"))) or NOT_SENT
        status = statuses.of_tool(ran, call, spec, said)
        if (
            status == "refused"
            and ran
            and ran.error == "ToolRetriesExceeded"
            and call.name in self.state.progress.faults
        ):
            status = self.state.progress.faults[call.name].status  # the last try's span does not say how it failed
        is_known = status != "unknown_tool" and (ran or spec)  # so that a name which a model invents is no label
        event = ToolCalled(step=step, tool=call.name if is_known else UNKNOWN_TOOL, status=status, call_id=call.id)
        event.result_id, event.attempts = result_id, int(bool(ran))
        if status not in ("ok", "refused", "cancelled"):
            event.error = (ran and status == "error" and sentence(ran.error, 100)) or status
            event.note = f"The call of {event.tool} ended as {status}."
        if ran and ran.error and status in TOOL_FAULTS and not answer:
            said = f"Error: {call.name} failed with {ran.error}: {ran.words}".removesuffix(": ")
        event.messages = (self._counted(Message("tool", said, result_id, call_id=call.id, tool=call.name)),)
        event.result_tokens = event.messages[0].tokens
        for inner in self.group.nested.get(ran.id, ()) if ran else ():
            event.input_tokens, event.output_tokens = (
                event.input_tokens + inner.input_tokens,
                event.output_tokens + inner.output_tokens,
            )
            event.cost = event.cost if inner.cost is None else (event.cost or 0) + inner.cost
        return event

    def _trim_before(self, model: Operation) -> Trimmed | None:
        """Only where a request goes on from the last reply. A graph's other node may ask about something else."""
        steps, transcript = self.state.progress.steps, self.state.transcript
        sent = {call.id for each in model.messages for call in each.calls} | {each.call_id for each in model.messages}
        if not (model.has_all_messages and steps and any(each.id in sent for each in steps[-1].reply.calls)):
            return None
        texts = {each.text for each in model.messages}
        gone = [
            each
            for each in transcript.context.values()
            if not (
                each.call_id in sent if each.call_id else each.calls[0].id in sent if each.calls else each.text in texts
            )
        ]
        if not gone:
            return None
        event = Trimmed(strategy="framework", trigger="framework", dropped=tuple(each.id for each in gone))
        event.note, event.tokens_before = f"The framework left {len(gone)} earlier messages out.", self.state.tokens
        event.tokens_after = max(event.tokens_before - sum(each.tokens for each in gone), 0)
        return event

    def _counted(self, message: Message) -> Message:
        return replace(message, tokens=ESTIMATE.message(message.text, message.calls))


def _label(name: str) -> str:
    return sentence(name, 100) or "unknown"


def _arguments(tool: Operation) -> str:
    return tool.arguments if tool.arguments.startswith("{") and tool.arguments.endswith("}") else "{}"


def _span_of(call: Call, spans: Sequence[Operation], ids: set[str]) -> Operation | None:
    """By the call's id, or else by its name and arguments, or else by its name and order."""
    same = [each for each in spans if (each.name, each.call_id) == (call.name, call.id)]
    named = [each for each in spans if each.name == call.name and each.call_id not in ids]
    alike = [each for each in named if canonical(Call("", call.name, each.arguments)) == canonical(call)]
    return next(iter(same or alike or named), None)


def _paired(turns: list[Message]) -> list[Message]:
    """Earlier turns, numbered as a transcript has them: each call's result follows it, whatever was sent."""
    answers, kept = {each.call_id: each.text for each in turns if each.role == "tool"}, list[Message]()
    for turn in (each for each in turns if each.role != "tool"):
        kept.append(replace(turn, id=len(kept) + 1, kind="task" if turn.role == "user" else "", call_id=""))
        for call in turn.calls:
            kept.append(
                Message("tool", answers.get(call.id) or NOT_SENT, len(kept) + 1, call_id=call.id, tool=call.name)
            )
    return kept


def known_tools(operation: Operation) -> set[str]:
    """The names of its that would become labels."""
    specs: Sequence[ToolSpec] = operation.tools if operation.kind == "model" else ()
    is_real = (
        operation.kind == "tool"
        and statuses.of_tool(operation, Call("", operation.name, "{}"), None, operation.output or "") != "unknown_tool"
    )
    return {each.name for each in specs} | ({operation.name} if is_real else set())
