"""What the model reads after a call, and what a span may say about it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.attachments import File
from harness_telemetry.redaction import clean, sentence

SHORTEST_MASKED_ARGUMENT = 4


@dataclass(frozen=True, slots=True)
class Attempt:
    status: str
    text: str  # for the model
    error: str = ""
    note: str = ""  # for the span, and so free of arguments and results
    late: list[float] | None = None  # of a timeout: gets the seconds that the call took, should it still return
    files: tuple[File, ...] = ()


def crashed(tool: str, crash: BaseException, arguments: str) -> Attempt:
    kind, words = type(crash).__name__, clean(str(crash))
    public = words[:4000]
    for value in sorted(_strings(json.loads(arguments)), key=len, reverse=True):
        public = public.replace(value[:2000], "[argument]") if len(value) >= SHORTEST_MASKED_ARGUMENT else public
    note = sentence(f"The tool {tool} crashed with {kind}{': ' if public else '.'}{public}", 300)
    return Attempt("error", f"Error: {tool} failed with {kind}: {words}".removesuffix(": "), kind, note)


def declared_failure(tool: str, said: str) -> Attempt:
    note = f"The tool {tool} reported a failure of its own."
    return Attempt("error", f"Error: {tool} failed: {clean(said)}", "declared_failure", note)


def timed_out(tool: str, seconds: float, writes: bool) -> Attempt:
    doubt = " Its outcome is unknown: it may still take effect. Check before you repeat it." if writes else ""
    text = f"Error: {tool} timed out after {seconds:g} s.{doubt}"
    return Attempt("timeout", text, "timeout", f"The tool {tool} timed out after {seconds:g} s.")


def invalid_result(tool: str, why: str) -> Attempt:
    text = f"Error: {tool} ran, but its result is not valid: {clean(why)}"
    return Attempt("invalid_result", text, "invalid_result", f"The tool {tool} returned an invalid result.")


def invalid_arguments(tool: str, why: str) -> Attempt:
    text = f"Error: {tool} was not run. {clean(why)} Call it again."
    return Attempt(
        "invalid_arguments", text, "invalid_arguments", f"The model called the tool {tool} with invalid arguments."
    )


def unknown_tool(name: str, known: list[str]) -> Attempt:
    offer = f"The tools are: {', '.join(known)}." if known else "No tools are available."
    text = f"Error: there is no tool named {name}. {offer}"
    return Attempt("unknown_tool", text, "unknown_tool", "The model called a tool that does not exist.")


def not_run(status: str, why: str) -> Attempt:
    return Attempt(status, f"This call was not run: {why}.")


def interrupted(status: str, writes: bool) -> Attempt:
    if not writes:
        return Attempt(status, "This call was interrupted before it gave a result.")
    text = (
        "This call was interrupted, and its outcome is unknown: it may have taken effect. Check before you repeat it."
    )
    return Attempt(status, text, note="A write was interrupted, so its outcome is unknown.")


def _strings(value: Any) -> Iterator[str]:
    left = [value]
    while left:
        each = left.pop()
        if isinstance(each, dict | list):
            left += each.values() if isinstance(each, dict) else each
        elif each is not None and not isinstance(each, bool):
            yield str(each)
