"""A user's function as a grader: what it is given, and what its result means."""

import dis
import inspect
import re
import warnings
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

from harness.control.graders import PASS, Grader, Submission, Verdict
from harness.errors import ToolError, UsageError
from harness.tools.invoke import invoke, is_async

GRADER_SECONDS = 120

_PASSED = ("pass", "passed", "pass_", "success", "ok", "valid", "correct", "is_correct", "is_valid")
_OUTCOMES = ("verdict", "result", "status", "outcome", "grade")  # which may also hold something else
_WORDS = {
    **dict.fromkeys(("true", "pass", "passed", "correct", "valid", "ok", "success"), True),
    **dict.fromkeys(("false", "fail", "failed", "failure", "incorrect", "invalid", "wrong"), False),
}
_FLAGS = _WORDS | {"1": True, "1.0": True, "yes": True, "0": False, "0.0": False, "no": False}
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
            # A guard parses no answer, so its ValueError is a crash.
            says_no = source != "guard" or isinstance(returned.crash, AssertionError | ToolError)
            return _of_exception(returned.crash) if says_no else _crashed(returned.crash)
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
    if isinstance(value, Real | Decimal) and not isinstance(value, int):
        return _of_score(float(value))
    if isinstance(value, Generator | AsyncGenerator | map | filter):
        raise TypeError("wrap it in all() or any().")
    if isinstance(value, Exception):
        return _of_exception(value)
    if isinstance(value, tuple | list):
        if flags := [each for each in value if isinstance(each, bool)]:
            reason = next((each for each in value if isinstance(each, str)), "")
            return _with_reason(verdict_of(all(flags), answer), reason)
        if len(value) == 2 and isinstance(value[0], int | float):
            return _with_reason(verdict_of(value[0], answer), value[1])
    if verdict := _of_fields({"status": value.name} if isinstance(value, Enum) and value else value):
        return verdict
    # A list holds what was found in the answer, as from `re.findall`, or else what is wrong with it.
    if isinstance(value, list | tuple) and any(
        isinstance(each, str) and each.lower() not in answer.lower() for each in value
    ):
        return Verdict("fail", "; ".join(map(str, value)))
    return PASS if value else Verdict("fail", "It did not pass a check.")


def _of_fields(value: Any) -> Verdict | None:
    """None if no field of the dict or object speaks of a verdict. Raises if one does, and is unclear."""
    if isinstance(value, Mapping):
        fields = {str(name).lower(): each for name, each in value.items()}
    else:
        names = (*_PASSED, *_OUTCOMES, *_REASONS, "score")
        fields = {name: each for name in names if not callable(each := getattr(value, name, callable))}
    words = {name: str(fields[name]).strip().lower() for name in (*_PASSED, *_OUTCOMES) if name in fields}
    said = {(_FLAGS if name in _PASSED else _WORDS).get(word) for name, word in words.items()} - {None}
    given = fields.get("score")
    score = None
    with suppress(TypeError, ValueError):
        score = float(fields.get("score", ""))
    if len(said) > 1:
        raise ValueError(f"{', '.join(words)} disagree.")
    if said:
        verdict = verdict_of(said.pop(), "")._replace(value=score)
    elif score is not None:
        verdict = _of_score(score)
    elif unclear := [name for name in words if name not in _OUTCOMES or name == "verdict"]:
        raise ValueError(f"{unclear[0]} is neither true nor false.")
    elif given is not None:
        raise ValueError("score is not a number.")
    else:
        return None
    return _with_reason(verdict, next(filter(None, map(fields.get, _REASONS)), ""))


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
    return _crashed(error)


def _crashed(error: BaseException) -> Verdict:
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
