"""What a grader is, and the two that users make: a function, and an output type."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from harness.control.unions import swallowed
from harness.errors import UsageError
from harness.model.prose import FENCE_END
from harness.state import State
from harness.tools.invoke import invoke, is_async
from harness.tools.signature import explain

GRADER_SECONDS = 120

_FENCED = re.compile(rf"```(?:json)?[ \t\r]*\n(.*?){FENCE_END}", re.DOTALL | re.IGNORECASE | re.MULTILINE)


class Submission(NamedTuple):
    """What a grader sees."""

    answer: str
    state: State


class Verdict(NamedTuple):
    status: Literal["pass", "fail"]
    reason: str = ""


PASS = Verdict("pass")


@dataclass(frozen=True)
class Grader:
    source: str  # require_tool, output_type, check or grade
    name: str
    grade: Callable[[Submission], Awaitable[Verdict]]
    function: Callable[..., Any] | None = None  # the user's own


class OutputType:
    def __init__(self, kind: Any) -> None:
        try:
            self._adapter = TypeAdapter(kind)
            self._schema = self._adapter.json_schema()
        except PydanticUserError as error:
            raise UsageError(f"The output type {kind!r} cannot be given as JSON.") from error
        schema = json.dumps(self._schema, ensure_ascii=False)
        self.instruction = f"Give your final answer as JSON alone, matching this schema: {schema}"
        self.grader = Grader("output_type", getattr(kind, "__name__", "output_type"), self._grade)

    def parse(self, answer: str) -> Any:
        """Raises ValidationError."""
        return self._adapter.validate_json(_json_in(answer))

    async def _grade(self, submission: Submission) -> Verdict:
        try:
            value = self.parse(submission.answer)
        except ValidationError as error:
            return Verdict("fail", f"It is not JSON that matches the schema: {explain(error)}.")
        except Exception as error:  # from a validator of the user's own
            return Verdict("fail", f"{type(error).__name__}: {error}")
        given, definitions = json.loads(_json_in(submission.answer)), self._schema.get("$defs", {})
        if fault := next(swallowed(given, value, [self._schema], definitions), None):
            return Verdict("fail", f"It is not JSON that matches the schema: {fault}.")
        return PASS


def _json_in(answer: str) -> str:
    """Models often put the JSON in a code fence, with a sentence around it."""
    fenced = _FENCED.search(answer)  # which valid JSON never matches, since its strings hold no line break
    return fenced[1] if fenced else answer


def function_grader(function: Callable[[Any], Any], source: str, output: OutputType | None = None) -> Grader:
    """True or None passes. False fails, and so does a message, whether returned or raised."""
    if not callable(function):
        raise UsageError(f"A check must be a function of the answer, and {function!r} is not.")

    async def grade(submission: Submission) -> Verdict:
        call = partial(function, output.parse(submission.answer) if output else submission.answer)
        returned = await invoke(call, not is_async(function), GRADER_SECONDS)
        if returned is None:
            return Verdict("fail", f"The check did not finish in {GRADER_SECONDS} s.")
        if returned.crash is not None:
            return Verdict("fail", str(returned.crash) or f"The check raised {type(returned.crash).__name__}.")
        if isinstance(returned.value, str):
            return Verdict("fail", returned.value) if returned.value else PASS
        return PASS if returned.value is None or returned.value else Verdict("fail", "It did not pass a check.")

    return Grader(source, getattr(function, "__name__", source), grade, function)
