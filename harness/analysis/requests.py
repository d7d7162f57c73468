"""Rebuilds the requests of a run from its events."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from harness.model.hooked import rewritten
from harness.model.profiles import Profile
from harness.model.request import Request
from harness.model.wires import WIRES
from harness.state import State
from harness_telemetry.events import ModelCalled
from harness_telemetry.messages import Message, ToolSpec


class PastRequest(NamedTuple):
    event: ModelCalled
    messages: list[Message]
    tools: tuple[ToolSpec, ...]
    idle_tools: tuple[ToolSpec, ...]
    files: Mapping[str, str]

    def settings(self) -> dict[str, Any]:
        return {"model": self.event.model, **(self.event.settings or {})}

    def body(self) -> dict[str, Any]:
        """The request as it went over the wire."""
        event = self.event
        request = Request(self.messages, self.tools, idle_tools=self.idle_tools, files=self.files)
        request.prompt_length = len(event.prompt)
        profile = Profile("", reasoning=cast(Any, event.reasoning_mode or "echo"), habits=frozenset(event.habits))
        return dict(json.loads(WIRES[event.api].encode(request, self.settings(), profile)))


def request_of(event: ModelCalled, before: State, with_hooks: bool = True) -> PastRequest:
    """`before` has folded every earlier event, and not yet this one."""
    transcript = before.transcript
    messages = list(event.prompt) if event.standalone else transcript.request(event.prompt)
    messages = rewritten(messages, before.rewritten) if event.hooked and with_hooks else messages
    tools, idle = (transcript.tools, ()) if event.offers_tools else ((), () if event.standalone else transcript.tools)
    return PastRequest(event, messages, tools, idle, transcript.files)
