"""A wire translates to and from one API. Transport, errors and retries are the same under each."""

from typing import Any, Protocol

from harness.model.profiles import Profile
from harness.model.request import Options, Request
from harness.model.wires import chat, messages, responses
from harness.model.wires.chat_reply import ReplyReader


class Wire(Protocol):
    PATH: str

    def settings(self, model: str, options: Options, profile: Profile) -> dict[str, Any]: ...

    def encode(self, request: Request, settings: dict[str, Any], profile: Profile) -> bytes: ...

    def reader(self, request: Request) -> ReplyReader: ...


WIRES: dict[str, Wire] = {"chat": chat, "responses": responses, "messages": messages}
