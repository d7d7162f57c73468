"""Has the model take stock: what is done, what is missing, what comes next."""

from harness.context.manager import ContextExhausted
from harness.control.recovery import Recovery
from harness.model.failures import ModelFailure
from harness.state import State
from harness.state.progress import Progress
from harness.variant import Variant
from harness_telemetry.events import Reflected
from harness_telemetry.recorder import Recorder

LONGEST_REFLECTION = 1500  # characters

_PROMPT = (
    "Take stock before you go on. In three short lines, say what is done, what is still missing, "
    "and what to do next. Do not call a tool."
)


async def reflect_if_due(state: State, variant: Variant, recorder: Recorder, recovery: Recovery) -> None:
    """A reflection that fails costs the task nothing."""
    if not (trigger := _trigger(state.progress, variant)):
        return
    with recorder.scope(Reflected(trigger=trigger)) as event:
        try:
            reply = await recovery.ask("reflect", (recovery.note(_PROMPT),))
        except (ModelFailure, ContextExhausted) as failure:
            event.status, event.error, event.note = "failed", failure.error_type, f"No reflection: {failure}"
        else:
            text = f"[Your own notes on the work so far. Go on with the task.]\n{reply.text[:LONGEST_REFLECTION]}"
            event.status, event.messages = "ok", (recovery.note(text),)


def _trigger(progress: Progress, variant: Variant) -> str:
    done = len(progress.steps)
    since = done - progress.reflected_at
    if variant.reflect == "periodic":
        return "periodic" if since >= variant.reflect_every else ""
    if variant.reflect == "never" or done < 2 or (progress.reflected_at and since < variant.reflect_gap):
        return ""
    if (warning := progress.warnings.get("stuck")) and warning.step == done:
        return "stuck"
    return "failed_steps" if all(step.failed for step in progress.steps[-2:]) else ""
