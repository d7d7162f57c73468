"""Puts tool calls together from their pieces, and makes them safe to send back."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.model.wires.pieces import joined, merged, once
from harness_telemetry.messages import Call
from harness_telemetry.redaction import clean, clean_all, redact

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class Draft:
    """The pieces of a call's fields, none of them empty."""

    ids: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    extras: list[dict[str, Any]] = field(default_factory=list)
    index: int | None = None
    has_steady_id: bool = False  # arguments came without a new id, so this server gives one only to a new call

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.pieces))

    @property
    def is_complete(self) -> bool:
        last = next(filter(None, map(str.strip, reversed(self.pieces))), "")
        return last.endswith("}") and _parse("".join(self.pieces))[0] is not None

    def is_followed_by(self, call_id: str, name: str, arguments: str, indexed: bool) -> bool:
        """Whether a piece begins another call. Servers give all calls one index, or none, or each piece a new id."""
        is_new_id = bool(call_id and self.ids) and call_id != self.ids[-1]
        if not (name and self.names):
            return is_new_id and self.is_complete
        opens, is_same_name = arguments.lstrip().startswith("{"), name == self.names[-1]
        if is_new_id:
            return self.is_complete or not (is_same_name and self._goes_on_with(arguments, opens))
        if call_id and self.ids:
            return not is_same_name and self.is_complete
        if not indexed and not (is_same_name and arguments and not opens):
            return True
        return (opens or not is_same_name) and self.is_complete

    def is_one_call_with(self, later: "Draft") -> bool:
        """Where every piece has a new id and the name, an empty one looks like a call without arguments."""
        if self.has_steady_id or later.has_steady_id or not (self.ids and later.ids):
            return False
        return (self.is_blank or later.is_blank) and self.names[-1:] == later.names[-1:]

    def _goes_on_with(self, arguments: str, opens: bool) -> bool:
        if not self.pieces:
            return _parse(arguments)[0] is None if opens else bool(arguments)
        if self.has_steady_id:
            return bool(arguments) and not opens
        return not opens or _parse(arguments)[0] is None or _begins_json("".join(self.pieces) + arguments)


class Drafts:
    def __init__(self, offered: Sequence[str] = ()) -> None:
        """The names of the `offered` tools tell a name's next piece from its repetition, and from the next call's."""
        self.all: list[Draft] = []
        self._offered = offered
        self._by_index: dict[int, Draft] = {}
        self._by_id: dict[str, Draft] = {}

    def add(self, piece: dict[str, Any], whole: bool) -> None:
        function = piece.get("function") or {}
        call_id, name, index = str(piece.get("id") or ""), str(function.get("name") or ""), piece.get("index")
        arguments = function.get("arguments")
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        latest = self.all[-1] if self.all else None
        draft = self._by_id.get(call_id if text else "", latest) if index is None else self._by_index.get(index)
        if (
            whole
            or draft is None
            or (not self._extends_name(draft, name) and draft.is_followed_by(call_id, name, text, index is not None))
        ):
            draft = Draft(index=index, has_steady_id=whole)
            self.all.append(draft)
        if text and draft.ids and (not call_id or call_id in self._by_id):
            draft.has_steady_id = True
        if index is not None:
            self._by_index[index] = draft
        if call_id:
            self._by_id[call_id] = draft
            if not (draft.ids and (text or draft.pieces)):  # beside arguments, a further id is not a piece of one
                draft.ids.append(call_id)
        draft.names += [name] if name else []
        draft.pieces += [text] if text else []
        if extra := piece.get("extra_content"):
            draft.extras.append({"extra_content": extra})

    def _extends_name(self, draft: Draft, name: str) -> bool:
        if not name or len(draft.names) > 64 or draft.is_complete:
            return False
        longer = "".join(draft.names) + name
        return any(each.startswith(longer) for each in self._offered)

    def _without_empty_pieces(self) -> list[Draft]:
        drafts: list[Draft] = []
        latest: dict[int | None, Draft] = {}
        for draft in self.all:
            if (earlier := latest.get(draft.index)) and earlier.is_one_call_with(draft):
                earlier.pieces = draft.pieces if earlier.is_blank else earlier.pieces
                earlier.extras = earlier.extras or draft.extras
            else:
                latest[draft.index] = draft
                drafts.append(draft)
        return drafts

    def finish(self, capped: bool) -> tuple[tuple[Call, ...], int]:
        """The calls, and how many of them needed a repair."""
        calls: list[Call] = []
        ids, repairs = {"", "null"}, 0
        for draft in self._without_empty_pieces():
            raw, given_id = joined(draft.pieces), once(draft.ids)
            if not (draft.names or raw.strip()) and calls:  # a last, empty piece under a new id
                continue
            arguments, problem, repaired = _usable(raw, capped)
            # Nine letters and digits is the one form that every provider accepts.
            is_usable = given_id not in ids and redact(given_id) == given_id
            call_id = given_id if is_usable else secrets.token_hex(5)[:9]
            ids.add(given_id)
            repairs += repaired
            name = joined(draft.names) if joined(draft.names) in self._offered else once(draft.names)
            name = _NOT_IN_A_NAME.sub("_", name.strip())[:64] or "unnamed"
            extra = clean_all(merged(draft.extras)) or None
            calls.append(Call(call_id, name, arguments, problem, raw if problem else "", extra))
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


def _begins_json(text: str) -> bool:
    error = _parse(text)[1]
    return not error or error.startswith("Unterminated string") or error.endswith(f"(char {len(text)})")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
