"""Finds calls that a model wrote as JSON in its text, where no server reads them as calls."""

import json
import re
from collections.abc import Collection
from typing import Any

from harness.model.wires.calls import Drafts
from harness_telemetry.messages import Call

LONGEST_PREFACE = 300  # characters; a longer text is about the JSON, as an explanation is

_OPENING = re.compile(r"(?m)^[ \t]*(?:```\w*\s*|<tool_call>\s*)?(?=[\[{])")
# Words with which a text only shows a call, or asks for leave to make it
_FOR_THE_READER = re.compile(r"(?i)\bexample\b|\byou (?:can|could|may|might|would)\b|\b(?:shall|should|may) I\b")
_BETWEEN = re.compile(r"(?:[\s,;]|```\w*|</?tool_call>)*")
_FIELDS = {"name", "tool", "function", "arguments", "parameters", "args", "type", "id"}


def calls_in(text: str, offered: Collection[str]) -> tuple[str, tuple[Call, ...]]:
    """The words before them, and the calls, if the text ends with nothing but calls of these tools."""
    if "{" not in text or not (opening := _OPENING.search(text)) or opening.start() > LONGEST_PREFACE:
        return text, ()
    if _FOR_THE_READER.search(text, 0, opening.start()):
        return text, ()
    drafts, place = Drafts(), opening.end()
    while place < len(text):
        try:
            value, place = json.JSONDecoder().raw_decode(text, place)
        except (ValueError, RecursionError):
            return text, ()
        for function in map(_as_function, value if isinstance(value, list) else [value]):
            if not function or function["name"] not in offered:
                return text, ()
            drafts.add({"function": function}, whole=True)
        place = between.end() if (between := _BETWEEN.match(text, place)) else place
    return text[: opening.start()].strip(), drafts.finish(capped=False)[0]


def calls_amid_words(text: str, offered: Collection[str]) -> list[Call]:
    """The calls that end a paragraph after which the text goes on. They may be meant, or only shown."""
    if "{" not in text or _FOR_THE_READER.search(text):
        return []
    return [call for each in re.split(r"\n\s*\n", text.strip())[:-1] for call in calls_in(each, offered)[1]]


def _as_function(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, dict) or not value.keys() <= _FIELDS:
        return None
    if isinstance(value.get("function"), dict):
        return _as_function(value["function"])
    name = value.get("name") or value.get("tool") or value.get("function")
    arguments = next((value[each] for each in ("arguments", "parameters", "args") if each in value), None)
    is_a_schema = isinstance(arguments, dict) and {"type", "properties"} <= arguments.keys()
    is_a_call = isinstance(name, str) and isinstance(arguments, dict | str) and not is_a_schema
    return {"name": name, "arguments": arguments} if is_a_call else None
