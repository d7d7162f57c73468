"""The tools that a run must call, and those that it must not."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.control.graders import PASS, CallView, Verdict
from harness.errors import UsageError
from harness_telemetry.vocabulary import MODEL_MISTAKES

_FORM = 'Write calls as names, such as "lookup, !refund", or as [{"tool": "lookup", "arguments": {"order": 7}}].'
_NAME = re.compile(r"(?P<never>!\s*|not\s+)?(?P<tool>[A-Za-z_][\w-]*)")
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


def verdict_on(made: Sequence[CallView], expected: list[ExpectedCall]) -> Verdict:
    """A call that was too malformed to run does not meet a demand, though it does break a ban."""
    if made and not expected:
        return Verdict("fail", f"Expected no call, and it called {made[0].tool}.")
    for each in expected:
        alike = [call for call in made if call.tool == each.tool and _holds(call.arguments, each.arguments)]
        if each.is_forbidden and alike:
            return Verdict("fail", f"It called {each}, which it must not.")
        if not each.is_forbidden and all(call.status in MODEL_MISTAKES for call in alike):
            return Verdict("fail", f"It did not call {each}.")
    return PASS


def _holds(given: Any, wanted: Any) -> bool:
    """An object may have further keys. 7 and "7" are alike, since a tool's schema turns one into the other."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _holds(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_holds, given, wanted))
    if isinstance(given, str) != isinstance(wanted, str):
        return bool(given == json.dumps(wanted) or wanted == json.dumps(given))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)
