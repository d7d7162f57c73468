"""Grades an answer by its row of a suite. The row is recorded with the run, so a fork is graded in the same way."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from harness.errors import UsageError
from harness.importing import load_attribute

GRADERS = ("equals", "contains", "regex", "check")

SuiteRow = dict[str, Any]
Grade = Callable[[str], Any]


def grade_of(row: SuiteRow) -> Grade | None:
    match [name for name in GRADERS if name in row]:
        case []:
            return None
        case ["check"]:
            return _users_own(row)
        case [kind]:
            return _matcher(kind, row[kind])
        case several:
            raise UsageError(f"it has {' and '.join(several)}, and a task takes at most one of them.")


def _users_own(row: SuiteRow) -> Grade:
    check = load_attribute(row["check"])
    if not callable(check):
        raise UsageError(f"the check {row['check']} is not a function.")
    parameters = inspect.signature(check).parameters.values()
    needed = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    if needed > 2 or not parameters:
        raise UsageError(f"the check {row['check']} must take the answer, or the answer and the row.")

    def grade(answer: str) -> Any:
        return check(answer, dict(row)) if needed == 2 else check(answer)

    grade.__name__, grade.__module__ = getattr(check, "__name__", "check"), check.__module__
    return grade


def _matcher(kind: str, expected: str) -> Grade:
    try:
        pattern = re.compile(expected if kind == "regex" else re.escape(expected))
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"the regex is not valid: {error}.") from None

    def grade(answer: str) -> bool | str:
        found = (pattern.fullmatch if kind == "equals" else pattern.search)(answer.strip())
        return bool(found) or f"Expected: {kind} {expected!r}."

    grade.__name__ = kind
    return grade
