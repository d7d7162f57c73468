"""Notices a model that goes round in circles. It is warned first, and stopped only if it goes on."""

from difflib import SequenceMatcher

from harness.model.tokens import Counter
from harness.state import State
from harness.state.progress import Step
from harness.variant import Variant
from harness_telemetry.events import Warned
from harness_telemetry.recorder import Recorder

LONGEST_CYCLE = 4
STEPS_AFTER_WARNING = 2
COMPARED_CHARACTERS = 2000

_WARNING = (
    "[You are repeating the same calls, and their results have not changed. "
    "Try something different, or give your answer with what you have.]"
)


def warn_if_stuck(state: State, variant: Variant, recorder: Recorder, counter: Counter) -> None:
    if _repeating_steps(state, variant) and not _standing_warning(state, variant):
        note = "The latest steps repeat earlier ones, with the same results."
        recorder.record(Warned(about="stuck", note=note, messages=(counter.note(_WARNING, state),)))


def is_stuck(state: State, variant: Variant) -> bool:
    warning = _standing_warning(state, variant)
    return warning is not None and len(state.progress.steps) - warning.step >= STEPS_AFTER_WARNING


def _standing_warning(state: State, variant: Variant) -> Warned | None:
    """The latest warning, unless the model has broken out since."""
    progress = state.progress
    warning = progress.warnings.get("stuck")
    return warning if warning and _repeating_steps(state, variant) > len(progress.steps) - warning.step else None


def _repeating_steps(state: State, variant: Variant) -> int:
    """For how many of the latest steps the model has been stuck."""
    steps = state.progress.steps
    if variant.stuck == "never" or len(steps) < 2:
        return 0
    if variant.stuck == "similar":
        return _streak(state, variant, steps, 1)
    # A cycle counts from the step that completes its last allowed round.
    periods = range(1, min(LONGEST_CYCLE, len(steps) - 1) + 1)
    return max(
        0, *(_streak(state, variant, steps, period) - period * (variant.stuck_repeats - 1) + 1 for period in periods)
    )


def _streak(state: State, variant: Variant, steps: list[Step], period: int) -> int:
    count = 0
    while count + period < len(steps) and _repeats(state, variant, steps[-1 - count], steps[-1 - count - period]):
        count += 1
    return count


def _repeats(state: State, variant: Variant, step: Step, earlier: Step) -> bool:
    if not step.results or step.returns != earlier.returns:
        return False
    if any((spec := state.transcript.spec(name)) and spec.polling for name, _ in step.calls):
        return False
    if variant.stuck == "cycles":
        return step.calls == earlier.calls
    this, that = (f"{each.calls} {each.reply.text}"[:COMPARED_CHARACTERS] for each in (step, earlier))
    return this == that or SequenceMatcher(None, this, that).ratio() > variant.stuck_similarity
