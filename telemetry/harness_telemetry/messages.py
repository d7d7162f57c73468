"""What a model reads and writes, in the form in which the journal keeps it."""

from typing import Any

from msgspec import Struct


class Call(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str  # always a JSON object, because providers reject a history that holds anything else
    problem: str = ""  # why the model's own arguments were unusable; such a call never runs
    raw: str = ""  # those unusable arguments
    extra: dict[str, Any] | None = None  # provider fields, such as a thought signature


class Attachment(Struct, frozen=True, omit_defaults=True):
    """An image or a PDF. Its data is stored once, in an `attach` event with the same digest."""

    digest: str
    media_type: str
    name: str
    tokens: int  # an estimate

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")


class Message(Struct, frozen=True, eq=False, omit_defaults=True):
    """Compared by identity, so that a message is a cheap key for its encoded form."""

    role: str
    text: str = ""
    id: int = 0  # its place in the history; a shortened form or a summary takes the id of what it stands for
    kind: str = ""  # what the harness made it for: task, note, reminder, summary, ledger, capped, masked
    tokens: int = 0
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    tool: str = ""
    reasoning: dict[str, Any] | None = None  # as received; the provider's profile decides what goes back
    files: tuple[Attachment, ...] = ()

    @property
    def text_tokens(self) -> int:
        return self.tokens - sum(each.tokens for each in self.files)


class ToolSpec(Struct, frozen=True, omit_defaults=True):
    """All that the model and the harness's policies know about a tool."""

    name: str
    description: str
    parameters: dict[str, Any]
    idempotent: bool = False
    polling: bool = False
    max_result_tokens: int | None = None
    examples: tuple[str, ...] = ()
    fallback: str = ""  # the tool that stands in for it
    handoff: str = ""  # the agent that a call of it hands the task to
