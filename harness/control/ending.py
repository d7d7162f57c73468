"""How a segment of a run ends: outcome, reason, blame, and the cause in words."""

from dataclasses import dataclass

from harness.blame import diagnose
from harness.state import State
from harness.variant import Variant
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import Blame, Outcome, Reason


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: Reason
    blame: Blame = Blame.NONE
    cause: str = ""
    rule: str = ""
    evidence: int = 0
    output: str | None = None


CANCELLED = Ending(Outcome.CANCELLED, Reason.CANCELLED, cause="The run was cancelled.")


def answered(state: State, answer: str, is_checked: bool) -> Ending:
    end = blamed(state, Outcome.PARTIAL, Reason.ANSWERED, "", answer)
    if end.blame == Blame.NONE or (is_checked and end.blame == Blame.TOOL):
        return Ending(Outcome.SUCCESS, Reason.ANSWERED, output=answer)
    return end


def paused(tools: list[str]) -> Ending:
    cause = sentence(f"The run waits for approval of {', '.join(dict.fromkeys(tools))}.")
    return Ending(Outcome.PAUSED, Reason.APPROVAL, cause=cause)


def limited(state: State, variant: Variant, reason: Reason, output: str) -> Ending:
    what = {
        Reason.STUCK: "The model was stuck.",
        Reason.MAX_STEPS: f"The limit of {variant.max_steps} steps was reached.",
        Reason.TIMEOUT: f"The deadline of {variant.deadline_seconds or 0:g} s passed.",
        Reason.BUDGET: f"The budget would not cover another step, after {state.usage.total_tokens:,} tokens.",
    }
    return blamed(state, Outcome.PARTIAL, reason, what[reason], output)


def exhausted(state: State, sizes: str, output: str | None) -> Ending:
    return blamed(state, Outcome.FAILURE, Reason.CONTEXT_EXHAUSTED, f"The context did not fit. {sizes}", output)


def broken(blame: Blame, rule: str, what: str) -> Ending:
    return Ending(Outcome.FAILURE, Reason.SYSTEM_ERROR, blame, sentence(what), rule)


def blamed(state: State, outcome: Outcome, reason: Reason, what: str, output: str | None) -> Ending:
    found = diagnose(state, reason)
    return Ending(outcome, reason, found.blame, sentence(f"{what} {found.says}"), found.rule, found.evidence, output)
