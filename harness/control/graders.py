"""What a grader is: an agent's checks, a suite's grades and a judge alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from harness.state import State
from harness.state.json_text import parsed
from harness.state.suite_row import values_of
from harness_telemetry.lazy import lazy


@dataclass(frozen=True)
class CallView:
    tool: str
    arguments: dict[str, Any]
    result: str  # whole, whatever the model was shown of it
    status: str


@dataclass(frozen=True)
class RunView:
    """What a grader may know of a run besides its answer. Only the calls for this task count, in a conversation too."""

    run_id: str
    user: str
    task: str
    deps: Any
    row: dict[str, Any]  # of the suite, if the run is of one, with numbers as numbers
    _state: State = field(repr=False)

    @classmethod
    def of(cls, state: State, run_id: str, deps: Any = None, user: str | None = None) -> Self:
        user = state.start.user if user is None else user
        return cls(run_id, user, state.transcript.task.text, deps, values_of(state.start.case), state)

    @lazy
    def calls(self) -> list[CallView]:
        transcript, views = self._state.transcript, []
        for step in self._state.progress.steps:
            for number, called in sorted(step.results.items()):
                call = transcript.calls[number]
                views.append(
                    CallView(call.name, parsed(call.arguments, {}), transcript.history[number].text, called.status)
                )
        return views

    @property
    def _schemas(self) -> dict[str, dict[str, Any]]:
        return {each.name: each.parameters for each in (*self._state.transcript.tools, *self._state.start.tools)}

    @property
    def results(self) -> list[str]:
        return [each.result for each in self.calls]


class Submission(NamedTuple):
    answer: str
    run: RunView


class Verdict(NamedTuple):
    """An error is the grader's own, and nobody's wrong answer."""

    status: Literal["pass", "fail", "error"]
    reason: str = ""
    value: float | None = None


PASS = Verdict("pass")


@dataclass(frozen=True)
class Grader:
    source: str  # require_tool, output_type, check or grade
    name: str
    grade: Callable[[Submission], Awaitable[Verdict]]
    function: Callable[..., Any] | None = None  # the user's own
    version: str = ""  # a comparison grades a run again when this has changed
