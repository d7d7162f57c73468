"""Adapts a history to a server, whichever models wrote it. A profile's *habits* say how:

- `nine_character_ids`, `short_ids`, `distinct_ids`: the form of a call's id
- `plain_calls`, `signed_calls`: Gemini's signatures are left out, or every reply's first call has one
- `alternating`: the user and the assistant take turns
- `no_files`: only the current task's files are sent, and the others are named
- `no_schema`: the answer's type is in the prompt alone
- `no_reasoning`, `no_thinking`, `no_encryption`, `no_cache`: what the Responses and Messages wires leave out
"""

import hashlib
import re
from collections.abc import Iterator, Sequence, Set
from typing import Any

from msgspec.structs import replace

from harness.model.request import Request
from harness_telemetry.messages import Attachment, Call, Message

_NINE = re.compile(r"[A-Za-z0-9]{9}")
_SHORT = re.compile(r"[A-Za-z0-9_-]{1,40}")


def call_id(given: str, habits: Set[str]) -> str:
    form = _NINE if "nine_character_ids" in habits else _SHORT if "short_ids" in habits else None
    return given if not form or form.fullmatch(given) else hashlib.sha256(given.encode()).hexdigest()[:9]


def with_distinct_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Some servers number each reply's calls from 0, and others refuse an id that comes twice."""
    seen: set[str] = set()
    renamed: dict[str, str] = {}
    for message in messages:
        if message.calls:
            renamed = {each.id: f"{each.id}_{message.id}" for each in message.calls if each.id in seen}
            seen.update(each.id for each in message.calls)
            if renamed:
                message = replace(message, calls=tuple(replace(c, id=renamed.get(c.id, c.id)) for c in message.calls))
        elif message.call_id in renamed:
            message = replace(message, call_id=renamed[message.call_id])
        yield message


def alternating(messages: Sequence[Message]) -> list[Message]:
    """What follows a result or a message of the same role joins it."""
    turns: list[Message] = []
    for message in messages:
        last = turns[-1] if turns else None
        if last and message.role != "tool" and (last.role, message.role) in _JOINED:
            text, files = "\n\n".join(filter(None, (last.text, message.text))), last.files + message.files
            turns[-1] = replace(last, text=text, files=files, calls=message.calls)
        else:
            if message.role == "assistant" and (not last or last.role == "system"):
                turns.append(_OPENING)
            turns.append(message)
    return turns


_JOINED = {("user", "user"), ("tool", "user"), ("assistant", "assistant")}
_OPENING = Message("user", "[The conversation begins.]")


def text_and_files(message: Message, request: Request, habits: Set[str]) -> tuple[str, list[tuple[Attachment, str]]]:
    """Each file with its data. Those that cannot go are named in the text."""
    may_go = [each for each in message.files if "no_files" not in habits or each in request.task_files]
    going = [(each, request.files[each.digest]) for each in may_go if request.files.get(each.digest)]
    if len(going) == len(message.files):
        return message.text, going
    return f"{message.text}\n[Not every file could be shown to you.]", going


def data_url(file: Attachment, data: str) -> str:
    return f"data:{file.media_type};base64,{data}"


def pdf_name(file: Attachment) -> str:
    """A server may tell a file's type by its name."""
    return file.name if file.name.lower().endswith(".pdf") else f"{file.name}.pdf"


def in_order(layout: Sequence[dict[str, Any]], message: Message) -> Iterator[tuple[dict[str, Any], str | Call | None]]:
    """A reply's reasoning, text and calls as the model gave them. The layout has a mark for each text and call."""
    text, calls = message.text, list(message.calls)
    last_text = next((each for each in reversed(layout) if "length" in each), None)
    for part in [*layout, *([] if last_text else [last_text := {"length": 0}])]:
        if "length" in part:
            length = len(text) if part is last_text else part["length"]
            piece, text = text[:length], text[length:]
            if piece.strip():
                yield part, piece
        elif "call" not in part:
            yield part, None
        elif calls:
            yield part, calls.pop(0)
    yield from (({}, each) for each in calls)
