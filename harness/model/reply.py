"""A reply, whichever API it came from."""

from dataclasses import dataclass
from typing import Any

from harness_telemetry.messages import Call


@dataclass(slots=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: dict[str, Any] | None = None
    finish_reason: str = ""
    response_id: str = ""
    response_model: str = ""
    first_chunk_seconds: float = 0
    repairs: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_tokens: int = 0
    cache_reported: bool = False  # otherwise a `cached_tokens` of 0 means unknown
    kept_reasoning_tokens: int = 0  # the size of the reasoning that stays with the reply
    cost: float | None = None


# What the event of a call takes from its reply as it is.
FIGURES = tuple(name for name in Reply.__slots__ if name not in ("text", "calls", "reasoning"))
