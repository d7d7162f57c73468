"""Sends a request through the agent's hooks."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from harness.hooks import BadChange, Chain, Hook, HookCall, HookRefusal
from harness.model.failures import ModelFailure
from harness.model.model import Model
from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.wires.calls import Drafts
from harness.model.wires.chat import wire_message
from harness.state import State
from harness.state.signatures import for_another_place
from harness_telemetry.events import Hooked, ModelCalled
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import clean


def rewritten(messages: Sequence[Message], texts: Mapping[str, str]) -> list[Message]:
    return [
        structs.replace(each, text=texts[str(at)]) if str(at) in texts else each for at, each in enumerate(messages)
    ]


@dataclass(slots=True)
class ModelHooks:
    hooks: Sequence[Hook]
    state: State
    recorder: Recorder
    new_call: Callable[[str], HookCall]

    async def send(self, model: Model, request: Request, event: ModelCalled) -> Reply:
        call, replies, texts = self.new_call(model.name), list[Reply](), dict[str, str]()
        call.messages = [wire_message(each, "drop") for each in request.messages]

        async def ask() -> dict[str, Any]:
            texts.clear()
            texts.update(_changed_texts(request.messages, call.messages))
            sent = replace(request, messages=rewritten(request.messages, texts), encoded={}) if texts else request
            replies.append(await model.send(sent))
            return _as_dict(replies[-1])

        chain = Chain(self.hooks, call, ask, _accepted)
        try:
            said = await chain.run()
        except HookRefusal as refusal:
            raise ModelFailure("hook_refused", f"The hook {refusal.hook} refused the request.") from None
        finally:
            event.hooked = bool(texts)
            self._record(chain.noted, texts)
        if replies and said == _as_dict(replies[-1]):
            return replies[-1]
        if not replies and request.on_text and said["content"]:
            request.on_text(said["content"])
        return _reply_of(said, replies[-1] if replies else Reply(finish_reason="stop"))

    def _record(self, noted: list[Hooked], texts: dict[str, str]) -> None:
        """A text is stored when it is first sent so, and not with each request."""
        if changing := [each for each in noted if each.action == "changed_request"]:
            known = self.state.rewritten
            new = {
                place: texts.get(place) for place in known.keys() | texts.keys() if known.get(place) != texts.get(place)
            }
            changing[-1].texts = new or None
        for event in noted:
            self.recorder.record(event)


def _changed_texts(own: Sequence[Message], given: Sequence[Any]) -> dict[str, str]:
    if len(own) != len(given) or not all(isinstance(each.get("content"), str) for each in given):
        raise BadChange("a hook may change the text of messages, and not add or remove any.")
    if any(
        new | {"content": ""} != wire_message(old, "drop") | {"content": ""}
        for old, new in zip(own, given, strict=True)
    ):
        raise BadChange("a hook may change the content of a message, and not its role or its calls.")
    pairs = enumerate(zip(own, given, strict=True))
    return {str(place): clean(new["content"]) for place, (old, new) in pairs if new["content"] != old.text}


def _as_dict(reply: Reply) -> dict[str, Any]:
    return {"tool_calls": []} | wire_message(Message("assistant", reply.text, calls=reply.calls), "drop")


def _accepted(result: Any) -> dict[str, Any]:
    said = {"content": result} if isinstance(result, str) else result
    if not isinstance(said, dict) or not isinstance(said.get("content") or "", str):
        raise ValueError(f"it returned {type(result).__name__}. Return what proceed() gives, or text.")
    calls = json.loads(json.dumps(said.get("tool_calls") or []))
    if not all(isinstance(each["function"]["name"], str) for each in calls):
        raise ValueError("each of its tool_calls needs a function with a name.")
    return {"tool_calls": calls, "role": "assistant", "content": clean(said.get("content") or "")}


def _reply_of(said: dict[str, Any], reply: Reply) -> Reply:
    if said["tool_calls"] != _as_dict(reply)["tool_calls"]:
        drafts = Drafts()
        for each in said["tool_calls"]:
            drafts.add(each, whole=True)
        reply.calls = drafts.finish(capped=False)[0]
    reply.text, reply.reasoning = said["content"], for_another_place(Message("", reasoning=reply.reasoning)).reasoning
    return reply
