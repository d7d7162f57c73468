"""The tools that a run must call, and those that it must not."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.control.graders import PASS, CallView, Verdict
from harness.errors import UsageError
from harness_telemetry.vocabulary import MODEL_MISTAKES

_FORM = 'Write calls as names, such as "lookup, !refund", or as [{"tool": "lookup", "arguments": {"order": 7}}].'
_NAME = re.compile(r"(?P<never>!\s*|not\s+)?(?P<tool>[A-Za-z_][\w-]*)")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
_KEYS = {"tool": "tool", "name": "tool", "arguments": "arguments", "args": "arguments"}


@dataclass(frozen=True)
class ExpectedCall:
    tool: str
    arguments: dict[str, Any]
    is_forbidden: bool

    def __str__(self) -> str:
        return f"{self.tool} with {json.dumps(self.arguments, ensure_ascii=False)}" if self.arguments else self.tool


def expected_calls(written: Any) -> list[ExpectedCall]:
    if isinstance(written, str):
        if written.strip().lower() == "none":
            return []
        written = [each for each in re.split(r"[,;\n]", written) if each.strip()]
    return [_expected(each) for each in (written if isinstance(written, list) else [written])]


def _expected(entry: Any) -> ExpectedCall:
    if not isinstance(entry, dict):
        entry = {"tool": entry}
    if unknown := [key for key in entry if key not in _KEYS]:
        raise UsageError(f"a call has no key {unknown[0]!r}. {_FORM}")
    fields = {_KEYS[key]: value for key, value in entry.items()}
    tool, arguments = fields.get("tool"), fields.get("arguments") or {}
    if not (isinstance(tool, str) and (name := _NAME.fullmatch(tool.strip())) and isinstance(arguments, dict)):
        raise UsageError(f"{str(tool)[:80]!r} is no tool's name, or its arguments are no object. {_FORM}")
    return ExpectedCall(name["tool"], arguments, bool(name["never"]))


def verdict_on(made: Sequence[CallView], expected: list[ExpectedCall], schemas: dict[str, Any]) -> Verdict:
    """A call that was too malformed to run does not meet a demand, though it does break a ban."""
    if made and not expected:
        return Verdict("fail", f"Expected no call, and it called {made[0].tool}.")
    for each in expected:
        schema = schemas.get(each.tool)
        wanted = _as_taken(each.arguments, schema, with_defaults=False)
        alike = [call for call in made if call.tool == each.tool and _holds(_as_taken(call.arguments, schema), wanted)]
        if each.is_forbidden and alike:
            return Verdict("fail", f"It called {each}, which it must not.")
        if not each.is_forbidden and all(call.status in MODEL_MISTAKES for call in alike):
            lack = "" if each.tool in schemas else " The agent has no such tool."
            return Verdict("fail", f"It did not call {each}.{lack}")
    if unknown := [each.tool for each in expected if each.tool not in schemas]:
        return Verdict("error", f"The agent has no tool {unknown[0]!r}, so a ban on it tests nothing.")
    return PASS


def _as_taken(value: Any, schema: Any, with_defaults: bool = True) -> Any:
    """Models send "10.50" for a number and "True" for a flag, and the tool gets what its schema asks for."""
    if not isinstance(schema, dict):
        return value
    forms = [each for each in (schema, *schema.get("anyOf", ())) if isinstance(each, dict)]
    if isinstance(value, dict):
        known = {name: part for each in forms for name, part in each.get("properties", {}).items()}
        defaults = {
            name: part["default"] for name, part in known.items() if isinstance(part, dict) and "default" in part
        }
        taken = {name: _as_taken(each, known.get(name), with_defaults) for name, each in value.items()}
        return defaults | taken if with_defaults else taken
    if isinstance(value, list):
        items = next((each["items"] for each in forms if "items" in each), None)
        return [_as_taken(each, items, with_defaults) for each in value]
    named = [each.get("type") for each in forms]
    types = [kind for each in named for kind in (each if isinstance(each, list) else [each])]
    if isinstance(value, str) and "string" in types:
        return value
    if "boolean" in types and (word := str(value).strip().lower()) in _FLAGS:
        return _FLAGS[word]
    if isinstance(value, str) and ("integer" in types or "number" in types):
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
    return value


def _holds(given: Any, wanted: Any) -> bool:
    """An object may have further keys. 7 and "7" are alike, since a tool's schema turns one into the other."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _holds(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_holds, given, wanted))
    if isinstance(given, str) != isinstance(wanted, str):
        return bool(given == json.dumps(wanted) or wanted == json.dumps(given))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)
