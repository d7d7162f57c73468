"""Records a person's decision on the calls that a paused run is waiting for."""

from harness.errors import UsageError
from harness.result import Pending, pending_in
from harness.runtime.conversation import state_after
from harness.runtime.start import recorded_state
from harness_telemetry.events import Decided
from harness_telemetry.journal import Journal, RunRow, RunTaken
from harness_telemetry.recorder import record_after_end
from harness_telemetry.redaction import clean
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import Outcome


def decide(sinks: Sinks, journal: Journal, run: RunRow, approved: bool, reason: str, call: int | None) -> list[Pending]:
    """Without `call`, it decides them all. Returns those that it decided."""
    status, detail = "approved" if approved else "denied", clean(reason[:4000])
    if run.outcome != Outcome.PAUSED:
        raise UsageError(f"Run {run.run_id} is not waiting for approval.")
    while True:
        seen = journal.last_seq(run.run_id)  # first, so that whatever comes while the state is read is noticed
        chosen = [each for each in pending_in(recorded_state(journal, run)) if call in (None, each.call)]
        if not chosen:
            raise UsageError(f"Run {run.run_id} has no undecided call{f' {call}' if call else '. Resume it'}.")
        events = [Decided(tool=each.tool, result_id=each.call, status=status, detail=detail) for each in chosen]
        try:
            record_after_end(sinks, journal, run, events, after=seen)
            return chosen
        except RunTaken as error:
            # A score, or a decision on another call, is no obstacle. But a later pause has calls that nobody saw.
            if journal.find(run.run_id).epoch != run.epoch or not {*chosen} <= {*pending_in(state_after(journal, run))}:
                raise UsageError(f"Another process has decided on run {run.run_id}.") from error
