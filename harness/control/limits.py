"""The limits that are checked before each step, and what the user gets at one."""

import asyncio
import warnings
from collections.abc import Sequence

from harness.context.manager import ContextExhausted
from harness.control.recovery import Recovery
from harness.control.stuck import is_stuck
from harness.model.failures import ModelFailure
from harness.model.model import Model
from harness.state import State
from harness.state.budget import Budget
from harness.variant import Variant
from harness_telemetry.vocabulary import Reason

DIGEST_RESULTS = 5

_PROMPT = (
    "The work stops here: do not call a tool. From the results above, give the best answer you can, "
    "and say what is still missing."
)


def reached_limit(state: State, variant: Variant, budgets: Sequence[Budget], model: Model) -> Reason | None:
    """An agent that another has called is held to its caller's budget too."""
    if variant.cost_budget and state.usage.model_calls and state.usage.cost is None:
        warnings.warn(f"The price of {model.name} is unknown, so cost_budget cannot hold. Give prices=.", stacklevel=1)
    if is_stuck(state, variant):
        return Reason.STUCK
    if len(state.progress.steps) >= variant.max_steps:
        return Reason.MAX_STEPS
    return Reason.BUDGET if any(each.is_exceeded(state.tokens) for each in budgets) else None


async def wrap_up(state: State, variant: Variant, recovery: Recovery, reason: Reason, deadline: float | None) -> str:
    """Asks the model once, without tools, for what it has."""
    if state.transcript.wrap_up:
        return state.transcript.wrap_up.text
    if reason == Reason.BUDGET and not state.progress.steps:
        return digest(state)
    grace = min(max(variant.deadline_seconds / 10, 1), 30) if variant.deadline_seconds else None
    try:
        async with asyncio.timeout_at(deadline and grace and max(deadline, asyncio.get_running_loop().time()) + grace):
            return (await recovery.ask("wrap_up", (recovery.note(_PROMPT),))).text
    except (ModelFailure, ContextExhausted, TimeoutError):
        return digest(state)


def digest(state: State) -> str:
    """What there is, when the model cannot say it."""
    steps = state.progress.steps
    said = next((step.reply.text for step in reversed(steps) if step.reply.text.strip()), "")
    results = (each for step in steps for each in step.results.values() if each.status == "ok")
    returns = dict.fromkeys(f"{each.tool} returned: {each.messages[0].text[:500]}" for each in results)
    lines = ["The task was not finished.", *([f"The model last said: {said[:2000]}"] if said else [])]
    return "\n".join(lines + list(returns)[-DIGEST_RESULTS:])
