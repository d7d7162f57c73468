"""Rebuilds the requests of a run from its events."""

import json
from typing import Any, NamedTuple

from harness.model.request import Request
from harness.model.wires import WIRES
from harness.state import State
from harness_telemetry.events import ModelCalled
from harness_telemetry.messages import Message, ToolSpec


class PastRequest(NamedTuple):
    event: ModelCalled
    messages: list[Message]
    tools: tuple[ToolSpec, ...]

    def settings(self) -> dict[str, Any]:
        return {"model": self.event.model, **(self.event.settings or {})}

    def body(self) -> dict[str, Any]:
        """The request as it went over the wire."""
        request = Request(self.messages, self.tools)
        return dict(json.loads(WIRES[self.event.api].encode(request, self.settings(), self.event.reasoning_mode)))


def request_of(event: ModelCalled, before: State) -> PastRequest:
    """`before` has folded every earlier event, and not yet this one."""
    transcript = before.transcript
    messages = list(event.prompt) if event.standalone else transcript.request(event.prompt)
    return PastRequest(event, messages, transcript.tools if event.offers_tools else ())
