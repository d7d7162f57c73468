"""A wire translates to and from one API. Transport, errors and retries are the same under each."""

from collections.abc import Callable
from typing import Any, Protocol

from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.transport import Response
from harness.model.wires import chat


class Wire(Protocol):
    PATH: str

    def encode(self, request: Request, settings: dict[str, Any], reasoning: str) -> bytes: ...

    async def read(
        self, response: Response, request: Request, max_tokens: int | None, on_first_token: Callable[[], None]
    ) -> Reply: ...


WIRES: dict[str, Wire] = {"chat": chat}
