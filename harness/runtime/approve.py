"""Records a person's decision on the calls that a paused run is waiting for."""

from harness.errors import UsageError
from harness.result import Pending, pending_in
from harness.runtime.start import whole_lineage
from harness.state import State
from harness_telemetry.events import Decided
from harness_telemetry.journal import Journal, RunRow, RunTaken
from harness_telemetry.recorder import record_after_end
from harness_telemetry.redaction import clean
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import Outcome


def decide(sinks: Sinks, journal: Journal, run: RunRow, approved: bool, reason: str, call: int | None) -> list[Pending]:
    """Without `call`, it decides them all. Returns those that it decided."""
    if run.outcome != Outcome.PAUSED:
        raise UsageError(f"Run {run.run_id} is not waiting for approval.")
    chosen = [each for each in pending_in(State.of(whole_lineage(journal, run))) if call in (None, each.call)]
    if not chosen:
        raise UsageError(f"Run {run.run_id} has no undecided call{f' {call}' if call else '. Resume it'}.")
    for each in chosen:
        status = "approved" if approved else "denied"
        event = Decided(tool=each.tool, result_id=each.call, status=status, detail=clean(reason[:4000]))
        try:
            record_after_end(sinks, journal, run, event)
        except RunTaken as error:
            raise UsageError(f"Another process has decided on run {run.run_id}.") from error
    return chosen
