"""Asks the model with the run's context, and recovers from an overflow or a model that has failed."""

from harness.context.policy import ContextExhausted, make_room, sizes
from harness.context.record import record_of
from harness.context.trim import keep_last_turns
from harness.model.asking import ask
from harness.model.failures import ModelFailure
from harness.run import Run
from harness_telemetry.events import FellBack, Overflowed
from harness_telemetry.messages import Message

MOST_OVERFLOWS = 5  # for one request
SHRINK = 0.7


async def consult(run: Run, purpose: str, prompt: tuple[Message, ...] = ()) -> Message:
    """Raises ModelFailure or ContextExhausted."""
    overflows, refused_tokens = 0, None
    while True:
        await make_room(run, prompt, is_last=purpose == "wrap_up")
        if refused_tokens is not None and run.state.transcript.tokens >= refused_tokens:
            raise ContextExhausted(f"{sizes(run)} The provider refused it, and nothing is left to cut.")
        try:
            return await ask(run, purpose, prompt)
        except ModelFailure as failure:
            if failure.status == "overflow":
                overflows, refused_tokens = overflows + 1, run.state.transcript.tokens
                _learn_window(run, failure, may_recover=overflows <= MOST_OVERFLOWS)
            elif purpose == "act" and _fall_back(run, failure):
                refused_tokens = None
            elif purpose != "act" and failure.status == "markup":
                return await _ask_from_record(run, purpose, prompt)
            else:
                raise


async def _ask_from_record(run: Run, purpose: str, prompt: tuple[Message, ...]) -> Message:
    """A model that sees its own calls tends to write another, tools or no tools. A record has none to copy."""
    transcript = run.state.transcript
    system = (transcript.system,) if transcript.system else ()
    instruction = "\n\n".join([*(each.text for each in prompt), f"The current task: {transcript.task.text[:500]}"])
    record = record_of(run, transcript.context.values(), instruction, sum(each.tokens for each in system))
    return await ask(run, purpose, (*system, record), standalone=True)


def _learn_window(run: Run, failure: ModelFailure, may_recover: bool) -> None:
    variant, window, estimate = run.variant, run.state.window, run.state.tokens
    if failure.reported_tokens:
        size = min(max(failure.reported_tokens, window.largest_accepted), int(estimate * 0.9))
    elif 0 < failure.window < estimate + window.answer_room:
        size = failure.window
    else:  # the provider names no window, or counts more than we do
        size = int(estimate * SHRINK)
    if failure.window and variant.on_overflow == "adapt":
        run.model.stated_window = failure.window
    noticed_by = "usage" if failure.reported_tokens else "error"
    size = min(size, window.size or size)
    note = f"A request of about {estimate:,} tokens overflowed. The window is now taken to be {size:,}."
    run.recorder.record(Overflowed(noticed_by=noticed_by, estimated_tokens=estimate, window=size, note=note))
    if variant.on_overflow == "fail" or not may_recover:
        raise ContextExhausted(f"{sizes(run)} {failure}") from failure
    if variant.on_overflow == "truncate":
        keep_last_turns(run, variant.overflow_keep_turns, "overflow", "overflow")


def _fall_back(run: Run, failure: ModelFailure) -> bool:
    other = run.setup.fallback_model
    if not other or run.model is other:
        return False
    event = FellBack(target="model", remedy="model", source=run.model.name, substitute=other.name)
    event.window, event.max_tokens = run.setup.window_of(other), other.max_tokens or 0
    event.note = f"{other.name} takes over, because {run.model.name} failed ({failure.status})."
    run.recorder.record(event)
    return True
