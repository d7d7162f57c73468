"""What a run gives back."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from harness.state import State
from harness.state.dialogue import dialogue
from harness.state.transcript import Transcript
from harness.state.usage import Usage
from harness_telemetry.events import Ended
from harness_telemetry.vocabulary import Blame, Outcome, Reason


@dataclass(frozen=True)
class Pending:
    """A call that waits for approval. `arguments` is JSON."""

    call: int
    tool: str
    arguments: str


def pending_in(state: State) -> tuple[Pending, ...]:
    waiting = state.transcript.waiting
    asked = (each for each in state.progress.decisions.values() if each.status == "requested")
    return tuple(Pending(e.result_id, e.tool, waiting[e.result_id].arguments) for e in asked if e.result_id in waiting)


@dataclass(frozen=True)
class Result:
    """`output` is the answer's text or, once it has passed as the agent's `output_type`, a value of that type."""

    output: Any
    outcome: Outcome
    reason: Reason
    blame: Blame
    cause: str
    run_id: str
    trace_id: str
    steps: int
    seconds: float
    usage: Usage
    pending: tuple[Pending, ...] = ()
    agent: str = ""  # the one that had the task at the end

    @property
    def messages(self) -> list[dict[str, Any]]:
        """All turns so far, which `run` takes as its `history`. A result from the queue has none."""
        transcript = vars(self).get("_transcript")
        return dialogue(transcript) if transcript else []

    def _with(self, transcript: Transcript) -> Self:
        """It is no field, so that results still compare, print and convert as plain data."""
        vars(self)["_transcript"] = transcript
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_transcript"}

    @classmethod
    def of(cls, run_id: str, trace_id: str, ended: Ended) -> Self:
        usage = Usage(**{name: getattr(ended, name) for name in Usage.__slots__})
        verdict = Outcome(ended.outcome), Reason(ended.reason), Blame(ended.blame)
        spent, agent = (ended.steps, ended.seconds, usage), ended.handed_to or ended.agent
        return cls(ended.output or "", *verdict, ended.cause, run_id, trace_id, *spent, agent=agent)

    @classmethod
    def of_dict(cls, fields: dict[str, Any]) -> Self:
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_python(fields)

    def as_dict(self) -> dict[str, Any]:
        """The fields as plain data, ready for JSON."""
        from pydantic_core import to_jsonable_python

        usage = asdict(self.usage) | {"total_tokens": self.usage.total_tokens}
        return dict(to_jsonable_python(self.__getstate__() | {"usage": usage}, fallback=str))
