"""How a tool says that it is broken without crashing: its `fails` option."""

import inspect
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.errors import UsageError
from harness.tools.invoke import is_async

Fails = Callable[[Any], Any] | type | str | re.Pattern[str]

logger = logging.getLogger("harness")


class DeclaredFailure(Exception):
    """Holds what the tool said."""


@dataclass
class FailureRule:
    """For one attempt. A rule that crashes has declared nothing, so the result stands, and `note` says so."""

    tool: str
    fails: Fails | None
    note: str = ""

    def matches_text(self, text: str) -> bool:
        return isinstance(self.fails, str | re.Pattern) and bool(re.search(self.fails, text))

    def matches_value(self, value: Any) -> bool:
        if not callable(self.fails):
            return False
        try:
            verdict = isinstance(value, self.fails) if isinstance(self.fails, type) else self.fails(value)
            if inspect.iscoroutine(verdict):
                verdict.close()
                raise TypeError
            return bool(verdict)
        except Exception as crash:  # its message may quote the result
            self.note = f"The fails rule of the tool {self.tool} crashed with {type(crash).__name__}, and was ignored."
            logger.warning("harness: %s", self.note)
            return False


def check_fails(owner: str, fails: Any) -> None:
    pattern = fails.pattern if isinstance(fails, re.Pattern) else fails
    if isinstance(pattern, str) and pattern:
        try:
            re.compile(fails)
        except re.error as error:
            raise UsageError(f"The fails pattern of {owner} is not a regular expression: {error}.") from None
    elif fails is not None and (not callable(fails) or is_async(fails)):
        raise UsageError(f"The fails option of {owner} must be a regular expression, a class or a plain function.")
