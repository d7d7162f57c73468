"""The messages that a caller says came before a task, in the form of OpenAI's chat API."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from harness.errors import UsageError
from harness.model.tokens import Counter
from harness_telemetry.messages import Call, Message
from harness_telemetry.redaction import clean

MOST_MESSAGES = 10_000
LONGEST_HISTORY = 10_000_000  # characters

History = Sequence[Mapping[str, Any]]

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
_EXAMPLES = {"example_user": "user", "example_assistant": "assistant"}  # how OpenAI's evals name worked examples


def read_history(given: History | None) -> tuple[Message, ...]:
    """Its system messages come first, as one. Results follow their reply, in the order of its calls."""
    if given is None:
        return ()
    if not isinstance(given, list | tuple):
        raise UsageError('A history is a list of messages, such as [{"role": "user", "content": "Hello."}].')
    if len(given) > MOST_MESSAGES:
        raise UsageError(f"A history can have at most {MOST_MESSAGES:,} messages.")
    turns: list[Message] = []
    instructions: list[str] = []
    waiting: dict[str, int] = {}  # the place kept for each call's result
    size = 0
    for number, each in enumerate(given, 1):
        try:
            message = _message(each)
            if message.role == "system":
                instructions.append(message.text)
            else:
                _place(message, turns, waiting)
        except UsageError as error:
            raise UsageError(f"Message {number} of the history {error}") from None
        if (size := size + len(message.text) + sum(len(call.arguments) for call in message.calls)) > LONGEST_HISTORY:
            raise UsageError(f"The history is longer than {LONGEST_HISTORY:,} characters.")
    if waiting:
        raise UsageError(f"The history ends before the call {next(iter(waiting))!r} has its result.")
    system = "\n\n".join(filter(str.strip, instructions))
    return (Message("system", system), *turns) if system else tuple(turns)


def numbered(history: Iterable[Message], first_id: int, counter: Counter) -> tuple[Message, ...]:
    """The turns, as the transcript keeps them."""
    turns = enumerate((each for each in history if each.role != "system"), first_id)
    return tuple(replace(each, id=place, tokens=counter.message(each.text, each.calls)) for place, each in turns)


def _place(message: Message, turns: list[Message], waiting: dict[str, int]) -> None:
    if message.role == "tool":
        if (place := waiting.pop(message.call_id, None)) is None:
            raise UsageError(f"has the tool_call_id {message.call_id!r}, and no such call is waiting for a result.")
        turns[place] = replace(turns[place], text=message.text)
        return
    if waiting:
        raise UsageError(f"comes before the call {next(iter(waiting))!r} has its result.")
    turns.append(message)
    for call in message.calls:
        if waiting.setdefault(call.id, len(turns)) != len(turns):
            raise UsageError(f"has two calls with the id {call.id!r}.")
        turns.append(Message("tool", call_id=call.id, tool=call.name))


def _message(given: Any) -> Message:
    if not isinstance(given, Mapping):
        raise UsageError("must be an object with a role and content.")
    if not (role := _ROLES.get(str(given.get("role")))):
        raise UsageError(f"has the role {given.get('role')!r}, which is none of: {', '.join(_ROLES)}.")
    role = _EXAMPLES.get(str(given.get("name")), role) if role == "system" else role
    text, listed = _text(given.get("content") or given.get("refusal") or ""), given.get("tool_calls") or []
    if given.get("function_call") or not isinstance(listed, list | tuple) or (listed and role != "assistant"):
        raise UsageError("has calls, which must be a list named tool_calls in an assistant's message.")
    if role in ("user", "assistant") and not (text.strip() or listed):
        raise UsageError("has no content, and providers refuse that.")
    call_id = clean(str(given.get("tool_call_id") or ""))
    return Message(role, text, kind="task" if role == "user" else "", calls=tuple(map(_call, listed)), call_id=call_id)


def _text(content: Any) -> str:
    match content:
        case str():
            return clean(content)
        case [*parts] if all(isinstance(each, Mapping) and isinstance(each.get("text"), str) for each in parts):
            return clean("\n".join(each["text"] for each in parts))
    raise UsageError("has content that is not text. Images, audio and files are not supported.")


def _call(given: Any) -> Call:
    match given:
        case {"id": str(call_id), "function": {"name": str(name)} as function} if call_id and name:
            arguments = function.get("arguments") or "{}"
            try:
                arguments = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
                if isinstance(json.loads(arguments), dict):
                    return Call(clean(call_id), clean(name), clean(arguments))
            except (ValueError, TypeError, RecursionError):
                pass
            raise UsageError(f"calls {name} with arguments that are not a JSON object.")
    raise UsageError('has a call that is not like {"id": "1", "function": {"name": "lookup", "arguments": "{}"}}.')
