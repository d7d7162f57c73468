"""A typed answer."""

import json
import re
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from harness.control.graders import PASS, Grader, Submission, Verdict
from harness.control.unions import swallowed
from harness.errors import UsageError
from harness.model.prose import FENCE_END
from harness.model.strict_schema import strict_schema
from harness.tools.signature import explain

_FENCED = re.compile(rf"```(?:json)?[ \t\r]*\n(.*?){FENCE_END}", re.DOTALL | re.IGNORECASE | re.MULTILINE)


class OutputType:
    def __init__(self, kind: Any) -> None:
        try:
            self._adapter = TypeAdapter(kind)
            self._schema = self._adapter.json_schema()
        except PydanticUserError as error:
            raise UsageError(f"The output type {kind!r} cannot be given as JSON.") from error
        schema = json.dumps(self._schema, ensure_ascii=False)
        self.instruction = f"Give your final answer as JSON alone, matching this schema: {schema}"
        self.strict_schema = strict_schema(self._schema)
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
