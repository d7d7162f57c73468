"""A model that follows a script, for testing agents without a provider. Its figures say nothing about real models."""

import json
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.control.second_look import _asks_for_look
from harness.model.failures import ModelFailure, classify_parsed
from harness.model.model import Model
from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.tokens import ESTIMATE
from harness.model.wires.chat import wire_tool
from harness.model.wires.chat_reply import ReplyReader
from harness.tools.names import distinct_name, wire_name
from harness_telemetry.messages import Message

__all__ = ["Fault", "Prompt", "ScriptedModel", "call"]

_STOCK_ASIDE = "Scripted notes on the work so far."


@dataclass(frozen=True)
class ScriptedCall:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Fault:
    """An HTTP error from the provider, which is classified and retried as a real one would be."""

    status: int
    message: str = "A scripted fault."


@dataclass(frozen=True)
class Prompt:
    """What a script function is asked. `purpose` is act, summarize, reflect or wrap_up."""

    messages: Sequence[Message]
    purpose: str

    @property
    def task(self) -> str:
        return next((each.text for each in reversed(self.messages) if each.kind == "task"), "")

    @property
    def results(self) -> list[str]:
        return [each.text for each in self.messages if each.role == "tool"]


Line = str | ScriptedCall | Sequence[ScriptedCall] | Fault
Script = Callable[[Prompt], Line | Awaitable[Line]]


def call(tool: str, /, **arguments: Any) -> ScriptedCall:
    return ScriptedCall(tool, arguments)


class ScriptedModel(Model):
    """Takes replies in order (text, a call, a list of calls or a Fault), or one function from a Prompt to a reply."""

    def __init__(self, *script: Line | Script, context_window: int | None = None) -> None:
        super().__init__("scripted", base_url="http://localhost", context_window=context_window)
        self.provider, self.host, self.port = "scripted", "", 0
        self._function = script[0] if len(script) == 1 and callable(script[0]) else None
        self._lines = deque(script)

    async def send(self, request: Request) -> Reply:
        entry = self._next(request)
        given = entry(Prompt(request.messages, request.purpose)) if callable(entry) else entry
        line = await given if isinstance(given, Awaitable) else given
        if isinstance(line, Fault):
            raise classify_parsed(line.status, {}, line.message)
        reader = ReplyReader(request.on_text)
        reader.read(json.dumps({"choices": [_choice(line, {each.name for each in request.tools})]}).encode())
        reply = reader.finish(None)
        tools = ESTIMATE.text(json.dumps([wire_tool(each) for each in request.tools])) if request.tools else 0
        reply.input_tokens = tools + sum(each.tokens for each in request.messages)
        reply.output_tokens = ESTIMATE.message(reply.text, reply.calls)
        return reply

    def _next(self, request: Request) -> Line | Script:
        if self._function:
            return self._function
        if request.purpose != "act":
            return _STOCK_ASIDE
        if _asks_for_look(request.messages):  # the next line is for the next run or turn
            raise ModelFailure("not_found", "A list of replies has none for a second look.")
        if not self._lines:
            raise ModelFailure("not_found", "The script has no more replies.")
        return self._lines.popleft()


def _choice(line: str | ScriptedCall | Sequence[ScriptedCall], offered: set[str]) -> dict[str, Any]:
    if isinstance(line, str):
        return {"message": {"content": line}, "finish_reason": "stop"}
    calls = [line] if isinstance(line, ScriptedCall) else line
    wire = [{"function": {"name": _as_offered(each.tool, offered), "arguments": each.arguments}} for each in calls]
    return {"message": {"tool_calls": wire}, "finish_reason": "tool_calls"}


def _as_offered(name: str, offered: set[str]) -> str:
    """A script may call a tool by the name that it was declared with."""
    return next((each for each in (name, distinct_name(name), wire_name(name)) if each in offered), name)
