"""How a segment of a run ends: outcome, reason, blame, and the cause in words."""

from dataclasses import dataclass, replace

from harness.state import State
from harness_telemetry.events import Checked
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import CAPPED, Blame, Outcome, Reason


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: Reason
    blame: Blame = Blame.NONE
    cause: str = ""
    rule: str = ""
    evidence: int = 0
    output: str | None = None
    detail: str = ""  # the cause with the values that it rests on, if it leaves any out
    suspects: tuple[Blame, ...] = ()


CANCELLED = Ending(Outcome.CANCELLED, Reason.CANCELLED, cause="The run was cancelled.")


def answered(state: State, answer: str, is_checked: bool) -> Ending:
    """Only what was recorded as a fact can keep an answer from being a success, never what blame infers."""
    was_cut_off = state.progress.last_word.asked.finish_reason in (*CAPPED, "content_filter")
    if was_cut_off or (state.progress.faults and not is_checked):
        return blamed(state, Outcome.PARTIAL, Reason.ANSWERED, answer)
    return Ending(Outcome.SUCCESS, Reason.ANSWERED, output=answer)


def ungraded(error: Checked, answer: str) -> Ending:
    detail = sentence(f"{error.note.rstrip('.')}: {error.detail.rstrip('.')}.")
    return Ending(
        Outcome.UNGRADED, Reason.CHECK_ERROR, cause=error.note, evidence=error.seq, output=answer, detail=detail
    )


def model_failed(state: State) -> Ending:
    failure, refusal = state.progress.model_failure, state.progress.hook_refusal
    if not (failure and failure.status == "hook_refused"):
        return blamed(state, Outcome.FAILURE, Reason.MODEL_ERROR, None)
    reason = refusal.detail if refusal else ""
    detail = sentence(f"{failure.note.rstrip('.')}: {reason}") if reason else ""
    return Ending(Outcome.REFUSED, Reason.HOOK, cause=failure.note, evidence=failure.seq, output=reason, detail=detail)


def paused(tools: list[str]) -> Ending:
    cause = sentence(f"The run waits for approval of {', '.join(dict.fromkeys(tools))}.")
    return Ending(Outcome.PAUSED, Reason.APPROVAL, cause=cause)


def exhausted(state: State, sizes: str, output: str | None) -> Ending:
    end = blamed(state, Outcome.FAILURE, Reason.CONTEXT_EXHAUSTED, output)
    return replace(end, cause=sentence(f"{end.cause.rstrip('.')}: {sizes[:1].lower()}{sizes[1:]}"))


def broken(blame: Blame, rule: str, what: str) -> Ending:
    return Ending(Outcome.FAILURE, Reason.SYSTEM_ERROR, blame, sentence(what), rule)


def blamed(state: State, outcome: Outcome, reason: Reason, output: str | None) -> Ending:
    from harness.blame import diagnose  # here, since its patterns are slow to compile and most runs succeed

    found = diagnose(state, reason)
    detail = found.cause if found.cause != found.note else ""
    return Ending(outcome, reason, found.blame, found.note, found.rule, found.evidence, output, detail, found.suspects)
