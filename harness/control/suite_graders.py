"""Grades an answer by its row of a suite. The row is recorded with the run, so a fork is graded in the same way."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from harness.control.expected_calls import expected_calls, verdict_on
from harness.control.functions import function_grader
from harness.control.graders import Grader, Submission, Verdict
from harness.control.judge import Rubric
from harness.errors import UsageError
from harness.importing import code_digest, load_attribute, within
from harness.state.suite_row import LITERAL, SuiteRow, cells_of, reading_of


def graders_of(row: SuiteRow) -> tuple[Grader, ...]:
    """Raises UsageError if one cannot be made."""
    grades = [(column, row) for column in LITERAL if column in row]
    for grade in reading_of(row).get("grades", ()):
        match grade:
            # A check is named only by its column, which an import removes so that no stranger's code is run.
            case [str(kind), expected] if kind in BUILDERS and kind != "check":
                grades.append((kind, row | {kind: expected}))
            case _:
                raise UsageError(f"there is no grader for {str(grade)[:80]}.")
    return tuple(build(each) for kind, build in BUILDERS.items() for asked, each in grades if asked == kind)


def _users_own(row: SuiteRow) -> Grader:
    check = load_attribute(within(reading_of(row).get("folder"), row["check"]))
    if not callable(check):
        raise UsageError(f"the check {row['check']} is not a function.")
    offered = (lambda given: given.answer), (lambda _: cells_of(row)), (lambda given: given.run)
    grader = function_grader(check, "grade", *offered)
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


def _answer(row: SuiteRow) -> Grader:
    from harness.control.short_answer import is_right  # here, since its patterns are slow to compile

    alternatives = row["answer"]

    def agrees(given: Submission) -> bool | str:
        expected = " or ".join(map(repr, alternatives))
        return is_right(given.answer, alternatives, given.run.task) or f"Expected: {expected}."

    return replace(function_grader(agrees, "grade", lambda given: given), name="answer", function=None)


def _calls(row: SuiteRow) -> Grader:
    expected = expected_calls(row["calls"])

    async def grade(given: Submission) -> Verdict:
        return verdict_on(given.run.calls, expected, given.run._schemas)

    return Grader("grade", "calls", grade)


# The cheapest first. Each finds what it expects in the row, under its own name.
BUILDERS: dict[str, Callable[[SuiteRow], Grader]] = {
    **{kind: partial(_matcher, kind) for kind in ("equals", "contains", "regex")},
    "calls": _calls,
    "answer": _answer,
    "check": _users_own,
    "judge": Rubric.of,
}
