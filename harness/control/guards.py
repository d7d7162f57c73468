"""Asks the guards whether a task may be worked on at all."""

import asyncio
from collections.abc import Sequence

from harness.control.ending import Ending
from harness.control.graders import Grader, RunView, Submission, Verdict
from harness.state import State
from harness_telemetry.events import Checked
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import clean, sentence
from harness_telemetry.vocabulary import Outcome, Reason

_NO_REASON = ("It did not pass a check.", "It scored ")


async def refusal(
    guards: Sequence[Grader], run: RunView, state: State, recorder: Recorder, deadline: asyncio.Timeout
) -> Ending | None:
    """A resumed run does not ask again those that have passed it."""
    when = deadline.when()
    deadline.reschedule(None)  # it would lead to a wrap-up, which shows the task to the model
    for guard in () if state.progress.steps else guards[state.progress.passed_guards :]:
        with recorder.scope(Checked(source="guard", check=guard.name)) as event:
            event.status, reason, event.value = await _verdict(guard, run, when)
            event.detail = "" if reason.startswith(_NO_REASON) else clean(reason)
            if event.status == "error":
                event.error, event.note = "check_error", f"The guard {guard.name} crashed, so the task was refused."
            elif event.status == "fail":
                event.note = f"The guard {guard.name} refused the task."
        if event.status != "pass":
            said = sentence(f"{event.note.rstrip('.')}: {event.detail}") if event.detail else ""
            why, output = (Reason.GUARD_ERROR, "") if event.error else (Reason.GUARD, event.detail)
            return Ending(Outcome.REFUSED, why, cause=event.note, evidence=event.seq, output=output, detail=said)
    deadline.reschedule(when)
    return None


async def _verdict(guard: Grader, run: RunView, deadline: float | None) -> Verdict:
    try:
        async with asyncio.timeout_at(deadline):
            return await guard.grade(Submission(run.task, run))
    except TimeoutError:
        return Verdict("error", "It did not finish by the run's deadline.")
