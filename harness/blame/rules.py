"""Who is to blame, as a table. The first rule that applies to the reason and finds its evidence decides."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.state import State
from harness.state.progress import Step, canonical
from harness_telemetry.events import Event, ModelCalled, ToolCalled
from harness_telemetry.vocabulary import CAPPED, MODEL_MISTAKES, TRANSIENT, Blame, Reason

RECENT_STEPS = 3

Evidence = Callable[[State], Event | None]


@dataclass(frozen=True)
class Rule:
    name: str
    reasons: tuple[Reason, ...]
    evidence: Evidence
    blame: Blame
    says: str


def _model_failed(*statuses: str) -> Evidence:
    def evidence(state: State) -> ModelCalled | None:
        failure = state.progress.model_failure
        return failure if failure and failure.status in statuses else None

    return evidence


def _answer_ended(*finish_reasons: str, by_our_limit: bool = False) -> Evidence:
    def evidence(state: State) -> ModelCalled | None:
        asked = state.progress.steps[-1].asked
        return asked if asked.finish_reason in finish_reasons and (asked.max_tokens or not by_our_limit) else None

    return evidence


def _recent(state: State) -> list[Step]:
    return [step for step in state.progress.steps[-RECENT_STEPS:] if step.results]


def _standing_fault(state: State) -> ToolCalled | None:
    return max(state.progress.faults.values(), key=lambda fault: (fault.step, fault.seq), default=None)


def _recent_fault(state: State) -> Event | None:
    fault = _standing_fault(state)
    return fault if fault and len(state.progress.steps) - fault.step < RECENT_STEPS else None


def _refetch(state: State) -> Event | None:
    """The model asked again for a result that we had removed, and doing so took up the run's last steps."""
    progress = state.progress
    latest = [reduction for step, reduction in progress.refetches if len(progress.steps) - step < 2 * RECENT_STEPS]
    return latest[0] if latest else None


def _outage(state: State) -> Event | None:
    deadline = (state.start.policy or {}).get("deadline_seconds") or 0
    return state.progress.model_failure if state.progress.outage_seconds > deadline / 2 else None


def _slow_tool(state: State) -> Event | None:
    deadline = (state.start.policy or {}).get("deadline_seconds") or 0
    slowest = [
        max(step.results.values(), key=lambda each: each.seconds) for step in state.progress.steps if step.results
    ]
    longest = max(slowest, key=lambda each: each.seconds, default=None)
    return longest if longest and longest.seconds > deadline / 2 else None


def _bad_calls(state: State) -> Event | None:
    results = [each for step in _recent(state) for each in step.results.values()]
    return results[-1] if results and all(each.status in MODEL_MISTAKES for each in results) else None


def _before(state: State, step: Step) -> list[Step]:
    return [each for each in state.progress.steps if each.asked.step < step.asked.step]


def _is_new(state: State, step: Step) -> bool:
    return not any(each.calls == step.calls and each.returns == step.returns for each in _before(state, step))


def _has_news(state: State, step: Step) -> bool:
    """Whether a call of it worked, and returned what no earlier one had."""
    known = {text for each in _before(state, step) for text in each.returns}
    return any(each.status == "ok" and each.messages[0].text not in known for each in step.results.values())


def _repetition(state: State) -> Event | None:
    steps = _recent(state)[-2:]
    polls = any(spec and spec.polling for step in steps for spec in (state.transcript.spec(c[0]) for c in step.calls))
    if not steps or polls or _is_new(state, steps[-1]) or _has_news(state, steps[0]):
        return None
    return steps[-1].asked


def _gains(state: State, steps: list[Step]) -> set[tuple[tuple[str, str], str]]:
    """The calls that worked, each with what it returned."""
    worked = (each for step in steps for each in step.results.values() if each.status == "ok")
    return {(canonical(state.transcript.calls[each.result_id]), each.messages[0].text) for each in worked}


def _steady_progress(state: State) -> Event | None:
    steps = _recent(state)
    finished = [step for step in steps if any(each.status != "cancelled" for each in step.results.values())]
    worked = all(_gains(state, [step]) - _gains(state, _before(state, step)) for step in finished)
    return finished[-1].asked if finished and worked else None


def _last_reply(state: State) -> Event | None:
    return state.progress.steps[-1].asked if state.progress.steps else None


def _reply_that_saw_everything(state: State) -> Event | None:
    return None if state.progress.reduction else _last_reply(state)


ANSWERED, FAILED, STUCK = (Reason.ANSWERED,), (Reason.MODEL_ERROR,), (Reason.STUCK,)
LIMITS = (Reason.MAX_STEPS, Reason.TIMEOUT, Reason.BUDGET)
TIMEOUT, WRONG, MISSHAPEN = (Reason.TIMEOUT,), (Reason.CHECK_FAILED,), (Reason.INVALID_OUTPUT,)
MODEL, TOOL, HARNESS, SYSTEM = Blame.MODEL, Blame.TOOL, Blame.HARNESS, Blame.SYSTEM

# fmt: off
RULES = (
    Rule("outage", FAILED, _model_failed(*TRANSIENT), SYSTEM, "The provider could not be reached, or kept failing."),
    Rule("no_balance", FAILED, _model_failed("quota"), SYSTEM, "The account's balance or quota is used up."),
    Rule("bad_key", FAILED, _model_failed("auth"), SYSTEM, "The provider refused the key."),
    Rule("no_such_model", FAILED, _model_failed("not_found"), SYSTEM, "The model was not found at this address."),
    Rule("malformed_request", FAILED, _model_failed("bad_request", "dialect"), HARNESS, "The request was rejected."),
    Rule("filtered", FAILED, _model_failed("content_filter"), MODEL, "The provider's content filter stopped it."),
    Rule("unusable_reply", FAILED, _model_failed("empty", "markup"), MODEL, "The model gave no usable reply."),
    Rule("output_limit", ANSWERED + WRONG + MISSHAPEN, _answer_ended(*CAPPED, by_our_limit=True), HARNESS,
         "max_tokens cut the answer off."),
    Rule("cut_off", ANSWERED + WRONG + MISSHAPEN, _answer_ended(*CAPPED, "content_filter"), MODEL,
         "The answer was cut off."),
    Rule("unrecovered_fault", ANSWERED + WRONG, _standing_fault, TOOL, "The model answered while a tool had failed."),
    Rule("outage_used_the_time", TIMEOUT, _outage, SYSTEM, "The provider's failures took most of the time."),
    Rule("failing_tool", STUCK + LIMITS, _recent_fault, TOOL, "A tool kept failing."),
    Rule("slow_tool", TIMEOUT, _slow_tool, TOOL, "One tool call took most of the time."),
    Rule("needed_what_was_cut", STUCK + LIMITS, _refetch, HARNESS, "The model had to ask again for what was cut."),
    Rule("bad_calls", STUCK + LIMITS, _bad_calls, MODEL, "The model kept making calls that could not run."),
    Rule("cycle", STUCK, _last_reply, MODEL, "It repeated the same calls after a warning."),
    Rule("repetition", LIMITS, _repetition, MODEL, "The model was repeating calls that it had already made."),
    Rule("limit_cut_progress", LIMITS, _steady_progress, HARNESS, "The limit cut off steady progress."),
    Rule("wrong_shape", MISSHAPEN, _last_reply, MODEL, "The model did not keep to the schema."),
    Rule("wrong_answer", WRONG, _reply_that_saw_everything, MODEL, "No tool had failed, and nothing had been cut."),
)
# fmt: on
