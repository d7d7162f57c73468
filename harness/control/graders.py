"""What a grader is: an agent's checks, a suite's grades and a judge alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, Self

from harness.state import State
from harness.state.json_text import parsed
from harness.state.progress import Step
from harness.state.suite_row import values_of
from harness.tools.context import Deps
from harness_telemetry.lazy import lazy


@dataclass(frozen=True)
class CallView:
    tool: str
    arguments: dict[str, Any]
    result: str  # whole, whatever the model was shown of it
    status: str


def calls_of(step: Step, state: State) -> list[CallView]:
    calls, history = state.transcript.calls, state.transcript.history
    return [
        CallView(calls[number].name, parsed(calls[number].arguments, {}), history[number].text, called.status)
        for number, called in sorted(step.results.items())
    ]


@dataclass(frozen=True)
class RunView(Generic[Deps]):
    """What a grader, a guard or a function for instructions may know of a run. Only the calls for this task count."""

    run_id: str
    user: str
    task: str
    deps: Deps
    row: dict[str, Any]  # of the suite, if the run is of one, with numbers as numbers
    _state: State = field(repr=False)

    @classmethod
    def of(cls, state: State, run_id: str, deps: Any = None, user: str | None = None) -> Self:
        user = state.start.user if user is None else user
        return cls(run_id, user, state.transcript.task.text, deps, values_of(state.start.case), state)

    @lazy
    def calls(self) -> list[CallView]:
        return [each for step in self._state.progress.steps for each in calls_of(step, self._state)]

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
    source: str  # require_tool, output_type, check, grade or guard
    name: str
    grade: Callable[[Submission], Awaitable[Verdict]]
    function: Callable[..., Any] | None = None  # the user's own
    version: str = ""  # a comparison grades a run again when this has changed
