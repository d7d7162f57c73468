"""A request, whichever API it goes to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_telemetry.messages import Attachment, Message, ToolSpec


@dataclass(slots=True)
class Request:
    messages: Sequence[Message]
    tools: tuple[ToolSpec, ...] = ()
    purpose: str = "act"
    stream: bool = False
    on_text: Callable[[str], None] | None = None
    max_tokens: int | None = None  # for this request, if the model has no limit of its own
    # Kept for a whole run, so that each message is serialised once and not once a step.
    encoded: dict[Any, dict[Any, Any]] = field(default_factory=dict)
    is_watched: bool = False  # a stream that runs away is broken off
    idle_tools: tuple[ToolSpec, ...] = ()  # the run's tools, in a request that must call none
    prompt_length: int = 0  # how many of the last messages are for this request alone
    files: Mapping[str, str] = field(default_factory=dict)  # in base64, by their digests
    schema: dict[str, Any] | None = None  # of the answer, in the form that providers can enforce
    run_habits: dict[Any, frozenset[str]] = field(default_factory=dict)  # by model: those learned for this run alone

    @property
    def has_files(self) -> bool:
        return bool(self.files) and any(each.files for each in self.messages)

    @property
    def task_files(self) -> tuple[Attachment, ...]:
        return next((each.files for each in reversed(self.messages) if each.kind == "task"), ())


@dataclass(slots=True)
class Options:
    """What each wire spells in its own way."""

    temperature: float | None
    max_tokens: int | None
    stream: bool
    reasoning_effort: str | None
    schema: dict[str, Any] | None
