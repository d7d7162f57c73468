"""A request, whichever API it goes to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw

from harness_telemetry.messages import Message, ToolSpec


@dataclass(slots=True)
class Request:
    messages: Sequence[Message]
    tools: tuple[ToolSpec, ...] = ()
    purpose: str = "act"
    stream: bool = False
    on_text: Callable[[str], None] | None = None
    max_tokens: int | None = None  # for this request, if the model has no limit of its own
    # Kept for a whole run, so that each message is serialised once and not once a step.
    encoded: dict[str, dict[Any, Raw]] = field(default_factory=dict)
    is_watched: bool = False  # a stream that runs away is broken off
