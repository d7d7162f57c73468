"""Holds back the calls that need a person's decision."""

from harness.state import State
from harness.tools.execute import ToolExecutor
from harness.tools.results import Attempt
from harness_telemetry.events import Decided
from harness_telemetry.recorder import Recorder


def awaits_approval(state: State, recorder: Recorder, executor: ToolExecutor) -> list[str]:
    """The tools whose calls are undecided. While there is one, no call of the reply runs, so their order holds."""
    transcript, decisions, undecided = state.transcript, state.progress.decisions, []
    for result_id, call in list(transcript.waiting.items()):
        tool, decided = executor.tool_for(call), decisions.get(result_id)
        if decided and decided.status == "denied":
            why = f" The reason: {decided.detail}" if decided.detail else ""
            executor.answer(result_id, Attempt("denied", f"This call was not run: the user denied it.{why}"))
        elif decided and decided.status == "requested":
            undecided.append(call.name)
        elif (
            not decided
            and tool
            and not call.problem
            and tool.needs_approval(call.arguments, executor.context_of(result_id))
        ):
            recorder.record(Decided(tool=call.name, result_id=result_id, status="requested"))
            undecided.append(call.name)
    return undecided
