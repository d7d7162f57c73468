"""Grades an answer by its row of a suite. The row is recorded with the run, so a fork is graded in the same way."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from harness.control.functions import function_grader
from harness.control.graders import Grader
from harness.errors import UsageError
from harness.importing import code_digest, load_attribute

SuiteRow = dict[str, Any]


def graders_of(row: SuiteRow) -> tuple[Grader, ...]:
    """Raises UsageError if one cannot be made."""
    return tuple(build(row) for column, build in BUILDERS.items() if column in row)


def _users_own(row: SuiteRow) -> Grader:
    check = load_attribute(row["check"])
    if not callable(check):
        raise UsageError(f"the check {row['check']} is not a function.")
    grader = function_grader(check, "grade", lambda given: given.answer, lambda _: dict(row), lambda given: given.run)
    return replace(grader, version=code_digest(check))


def _matcher(kind: str, row: SuiteRow) -> Grader:
    expected = row[kind]
    try:
        pattern = re.compile(expected if kind == "regex" else re.escape(expected))
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"the regex is not valid: {error}.") from None

    def matches(answer: str) -> bool | str:
        found = (pattern.fullmatch if kind == "equals" else pattern.search)(answer.strip())
        return bool(found) or f"Expected: {kind} {expected!r}."

    return replace(function_grader(matches, "grade", lambda given: given.answer), name=kind, function=None)


# By the column that asks for each, the cheapest first.
BUILDERS: dict[str, Callable[[SuiteRow], Grader]] = {
    **{kind: partial(_matcher, kind) for kind in ("equals", "contains", "regex")},
    "check": _users_own,
}
GRADERS = tuple(BUILDERS)
