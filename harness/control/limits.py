"""The limits that are checked before each step, and what the user gets at one."""

import asyncio
import warnings

from harness.context.consult import consult
from harness.context.policy import ContextExhausted
from harness.control.stuck import is_stuck
from harness.model.failures import ModelFailure
from harness.run import Run
from harness_telemetry.words import Reason

DIGEST_RESULTS = 5

_PROMPT = (
    "The work stops here: do not call a tool. From the results above, give the best answer you can, "
    "and say what is still missing."
)


def reached_limit(run: Run) -> Reason | None:
    variant = run.variant
    if variant.cost_budget and run.state.usage.model_calls and run.state.usage.cost is None:
        warnings.warn(
            f"The price of {run.model.name} is unknown, so cost_budget cannot hold. Give prices=.", stacklevel=1
        )
    if is_stuck(run):
        return Reason.STUCK
    if len(run.state.progress.steps) >= variant.max_steps:
        return Reason.MAX_STEPS
    return Reason.BUDGET if _is_over_budget(run, run.state.tokens) else None


def _is_over_budget(run: Run, coming_tokens: int) -> bool:
    """An agent that another has called is held to its caller's budget too."""
    variant, caller = run.variant, run.job.caller
    if variant.token_budget or variant.cost_budget:
        spent = (run.state.usage, run.state.inherited, *run.lent.values())
        if variant.token_budget and sum(each.total_tokens for each in spent) + coming_tokens > variant.token_budget:
            return True
        if variant.cost_budget and sum(each.cost or 0 for each in spent) >= variant.cost_budget:
            return True
    return caller is not None and _is_over_budget(caller._run, coming_tokens)


async def wrap_up(run: Run, reason: Reason) -> str:
    """Asks the model once, without tools, for what it has."""
    if run.state.transcript.wrap_up:
        return run.state.transcript.wrap_up.text
    if reason == Reason.BUDGET and not run.state.progress.steps:
        return digest(run)
    allowed = run.variant.deadline_seconds
    grace = min(max(allowed / 10, 1), 30) if allowed else None
    deadline, run.deadline = run.deadline, None
    try:
        async with asyncio.timeout_at(deadline and grace and max(deadline, asyncio.get_running_loop().time()) + grace):
            return (await consult(run, "wrap_up", (run.note(_PROMPT),))).text
    except (ModelFailure, ContextExhausted, TimeoutError):
        return digest(run)


def digest(run: Run) -> str:
    """What there is, when the model cannot say it."""
    steps = run.state.progress.steps
    said = next((step.reply.text for step in reversed(steps) if step.reply.text.strip()), "")
    results = (each for step in steps for each in step.results.values() if each.status == "ok")
    returns = dict.fromkeys(f"{each.tool} returned: {each.messages[0].text[:500]}" for each in results)
    lines = ["The task was not finished.", *([f"The model last said: {said[:2000]}"] if said else [])]
    return "\n".join(lines + list(returns)[-DIGEST_RESULTS:])
