"""A failed check in plain words. Built-in ones are recorded under names, such as `regex`, that make no sentence."""

import ast
import re
from contextlib import suppress

from harness.blame.findings import quoted
from harness_telemetry.events import Checked

LAMBDA = "<lambda>"

# What the answer did not do, and what stands for the expected value where it may not be quoted.
_EXPECTING = {
    "equals": ("was not", "the expected text"),
    "contains": ("did not contain", "the expected text"),
    "regex": ("did not match", "the expected pattern"),
    "answer": ("was not", "the expected one"),
}
_BUILT_IN = {
    ("grade", "calls"): "the tool calls were not the expected ones",
    ("grade", "judge"): "the judge rejected the answer",
    ("require_tool", "require_tool"): "the answer was given without using a tool",
}


def named(check: Checked) -> str:
    return "a check" if check.check in ("", LAMBDA, check.source) else f"the check {check.check}"


def rejected(check: Checked, quoting: bool = False) -> str:
    """A clause. With `quoting`, it holds what the suite expected, marked as the run's content."""
    if check.source == "grade" and check.check in _EXPECTING and (expected := _expected(check)):
        verb, unquoted = _EXPECTING[check.check]
        value = "the pattern " * (check.check == "regex") + quoted(expected)
        return f"the answer {verb} {value if quoting else unquoted}"
    if check.source == "output_type":
        return "the answer did not fit the output type"
    return _BUILT_IN.get((check.source, check.check)) or f"the answer failed {named(check)}"


def _expected(check: Checked) -> str:
    """From the check's own words, since a row may have several grades of a kind. Empty for a user's function."""
    if check.check == "answer":
        found = re.fullmatch(r"Expected: (.+)\.", check.detail)
        return found[1] if found else ""
    if found := re.fullmatch(rf"Expected: {check.check} ('.*'|\".*\")\.", check.detail):
        with suppress(ValueError, SyntaxError):
            return f'"{ast.literal_eval(found[1])}"'
    return ""
