"""Instructions that a function writes for each run."""

import hashlib
import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from harness.control.graders import RunView
from harness.errors import UsageError
from harness.tools.invoke import invoke, is_async
from harness_telemetry.events import Instructed
from harness_telemetry.redaction import clean, sentence

SECONDS = 120


class InstructionsFailed(Exception):
    pass


class Instructions:
    def __init__(self, function: Callable[[RunView], Any]) -> None:
        try:
            inspect.signature(function).bind(1)
        except (TypeError, ValueError):
            raise UsageError("An agent's instructions must be text, or a function of one argument: the run.") from None
        self._function, source = function, getattr(function, "__qualname__", type(function).__name__)
        if code := getattr(function, "__code__", None):  # its own words, which a comment or a move does not change
            source = repr((code.co_names, [each for each in code.co_consts if isinstance(each, str)]))
        self.version = hashlib.sha256(clean(source).encode()).hexdigest()[:12]

    async def write(self, run: RunView) -> tuple[str, Instructed]:
        """The event has an error if there is no text."""
        began = time.monotonic()
        returned = await invoke(lambda: self._function(run), not is_async(self._function), SECONDS)
        event = Instructed(status="ok", call_seconds=round(time.monotonic() - began, 6))
        if returned and isinstance(returned.value, str):
            return clean(returned.value), event
        why = f"did not finish in {SECONDS} s"
        if returned:
            why = f"crashed with {type(returned.crash).__name__}" if returned.crash else "returned no text"
        with suppress(Exception):
            why += f" ({returned.crash})" if returned and isinstance(returned.crash, AttributeError | NameError) else ""
        event.status, event.error, event.note = (
            "error",
            "instructions_error",
            sentence(f"The function for the instructions {why}."),
        )
        return "", event
