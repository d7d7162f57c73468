"""A user's function as a grader: what it is given, and what its result means."""

import dis
import inspect
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

from harness.control.graders import PASS, Grader, Submission, Verdict
from harness.errors import ToolError, UsageError
from harness.tools.invoke import invoke, is_async

GRADER_SECONDS = 120

_PASSED = ("pass", "passed", "pass_", "success", "ok", "valid", "correct", "is_correct")
_REASONS = ("reason", "message", "comment", "explanation", "feedback")


def function_grader(function: Callable[..., Any], source: str, *offered: Callable[[Submission], Any]) -> Grader:
    """`offered` gives each argument that the function may take, in order. It gets as many as it requires."""
    if not callable(function):
        raise UsageError(f"A check must be a function of the answer, and {function!r} is not.")
    name, taken = getattr(function, "__name__", source), offered[: _required(function, len(offered))]

    async def grade(submission: Submission) -> Verdict:
        call = partial(function, *(each(submission) for each in taken))
        returned = await invoke(call, not is_async(function), GRADER_SECONDS)
        if returned is None:
            return Verdict("error", f"It did not finish in {GRADER_SECONDS} s.")
        if returned.crash is not None:
            return _of_exception(returned.crash)
        if isinstance(returned.value, re.Match) or (returned.value is None and _returns_a_match(function)):
            mistake = "returns a regex's match. No match is None, which passes, so it can never fail"
            warnings.warn(f"The check {name} {mistake}: wrap it in bool().", stacklevel=1)
        try:
            return verdict_of(returned.value, submission.answer)
        except Exception as error:  # an array, say, which is neither true nor false
            return Verdict("error", f"It returned {type(returned.value).__name__}, which is no verdict: {error}")

    return Grader(source, name, grade, function)


def verdict_of(value: Any, answer: str) -> Verdict:
    if value is None or isinstance(value, str):
        return Verdict("fail", value) if value else PASS
    if isinstance(value, Real) and not isinstance(value, int):
        return _of_score(float(value))
    if isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], int | float):
        return _with_reason(verdict_of(value[0], answer), value[1])

    def read(name: str) -> Any:
        return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)

    passed = next((each for each in map(read, _PASSED) if isinstance(each, bool)), None)
    score = float(read("score")) if isinstance(read("score"), Real) else None
    if passed is not None or (score is not None and isinstance(value, Mapping)):
        verdict = _of_score(score or 0) if passed is None else verdict_of(passed, answer)._replace(value=score)
        return _with_reason(verdict, next(filter(None, map(read, _REASONS)), ""))
    # A list holds what was found in the answer, as from `re.findall`, or else what is wrong with it.
    if isinstance(value, list | tuple) and any(
        isinstance(each, str) and each.lower() not in answer.lower() for each in value
    ):
        return Verdict("fail", "; ".join(map(str, value)))
    return PASS if value else Verdict("fail", "It did not pass a check.")


def _of_score(score: float) -> Verdict:
    if not 0 <= score <= 1:
        return Verdict("error", f"It returned {score:g}. A score is from 0 to 1; or return True or False.")
    return Verdict("pass", "", score) if score >= 0.5 else Verdict("fail", f"It scored {score:g} of 1.", score)


def _with_reason(verdict: Verdict, reason: object) -> Verdict:
    return verdict._replace(reason=reason) if isinstance(reason, str) and reason else verdict


def _of_exception(error: BaseException) -> Verdict:
    """These are how a check says no, and what `int(answer)` or `json.loads(answer)` raises. Any other is a crash."""
    if isinstance(error, AssertionError | ValueError | ToolError) or type(error) is Exception:
        return Verdict("fail", str(error) or f"The check raised {type(error).__name__}.")
    return Verdict("error", f"{type(error).__name__}: {error}".removesuffix(": "))


def _required(function: Callable[..., Any], most: int) -> int:
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-in functions have none
        return 1
    for count in range(1, most + 1):
        with suppress(TypeError):
            signature.bind(*range(count))
            return count
    takes = "the answer and the run" if most == 2 else "the answer and the row, or those and the run"
    raise UsageError(f"The check {getattr(function, '__name__', 'given')}{signature} must take the answer, or {takes}.")


def _returns_a_match(function: Callable[..., Any]) -> bool:
    searches = {"search", "match", "fullmatch"}
    if not (code := getattr(function, "__code__", None)):
        return isinstance(getattr(function, "__self__", None), re.Pattern)
    steps = pairwise(each.opname for each in dis.get_instructions(code))
    returns_a_result = any(first.startswith(("CALL", "LOAD_FAST")) and then == "RETURN_VALUE" for first, then in steps)
    return bool(searches & set(code.co_names)) and returns_a_result
