"""Puts tool calls together from their pieces, and makes them safe to send back."""

import json
import re
import secrets
from dataclasses import dataclass, field
from typing import Any

from harness_telemetry.messages import Call
from harness_telemetry.redaction import clean, clean_all, redact

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class Draft:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: dict[str, Any] | None = None

    def is_followed_by(self, call_id: str, name: str, arguments: str, indexed: bool) -> bool:
        """Whether a piece begins another call. Some servers give every call index 0, or no index or id."""
        if call_id and self.id:
            return call_id != self.id
        if not (name and self.name):
            return False
        return not indexed or (arguments.lstrip().startswith("{") and _parse("".join(self.pieces))[0] is not None)


class Drafts:
    def __init__(self) -> None:
        self.all: list[Draft] = []
        self._by_index: dict[int, Draft] = {}

    def add(self, piece: dict[str, Any], whole: bool) -> None:
        function = piece.get("function") or {}
        call_id, name, index = str(piece.get("id") or ""), str(function.get("name") or ""), piece.get("index")
        arguments = function.get("arguments")
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        draft = self._by_index.get(index) if index is not None else self.all[-1] if self.all else None
        if whole or draft is None or draft.is_followed_by(call_id, name, text, index is not None):
            draft = Draft()
            self.all.append(draft)
        if index is not None:
            self._by_index[index] = draft
        draft.id, draft.name = draft.id or call_id, draft.name or name
        draft.pieces.append(text)
        if piece.get("extra_content"):
            draft.extra = {"extra_content": clean_all(piece["extra_content"])}

    def finish(self, capped: bool) -> tuple[tuple[Call, ...], int]:
        """The calls, and how many of them needed a repair."""
        calls, ids, repairs = [], {"", "null"}, 0
        for draft in self.all:
            raw = clean("".join(draft.pieces))
            arguments, problem, repaired = _usable(raw, capped)
            # Nine letters and digits is the one form that every provider accepts.
            is_usable = draft.id not in ids and redact(clean(draft.id)) == draft.id
            call_id = draft.id if is_usable else secrets.token_hex(5)[:9]
            ids.add(draft.id)
            repairs += repaired
            name = _NOT_IN_A_NAME.sub("_", draft.name.strip())[:64] or "unnamed"
            calls.append(Call(call_id, name, arguments, problem, raw if problem else "", draft.extra))
        return tuple(calls), repairs


def _usable(raw: str, capped: bool) -> tuple[str, str, bool]:
    if raw.strip() in ("", "null"):
        return "{}", "", False
    value, error = _parse(raw)
    if isinstance(value, dict):
        return _without_surrogates(raw, value), "", False
    if isinstance(value, str) and isinstance(inner := _parse(value)[0], dict):
        return _without_surrogates(clean(value), inner), "", True
    if error and capped:
        return "{}", "The output limit cut off the arguments, so they are not valid JSON. Send less in one call.", False
    return "{}", f"The arguments must be one JSON object{f' ({error})' if error else ''}.", False


def _without_surrogates(text: str, value: dict[str, Any]) -> str:
    """Half of a surrogate pair is valid JSON, and no tool could encode it."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False))


def _parse(text: str) -> tuple[Any, str]:
    try:
        return json.loads(text, parse_constant=_refuse_constant), ""
    except (ValueError, RecursionError) as error:
        return None, str(error)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
