"""Says whose fault a failure was, from a run's state alone, so that it serves any run however it was recorded."""

from dataclasses import dataclass

from harness.blame.findings import with_content, without_content
from harness.blame.inquiry import Inquiry
from harness.blame.rejections import rejected
from harness.blame.rules import RULES, culprit_in
from harness.state import State
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import Blame, Reason

LONGEST_CAUSE = 500

_PARTIES = {Blame.MODEL: "the model", Blame.TOOL: "a tool", Blame.HARNESS: "the harness", Blame.SYSTEM: "the system"}


@dataclass(frozen=True)
class Diagnosis:
    blame: Blame
    rule: str
    cause: str  # one sentence, which may quote the run
    note: str  # the same without the quotations, for a span
    evidence: int = 0  # the seq of the event that shows it
    suspects: tuple[Blame, ...] = ()  # if the blame is unknown


def diagnose(state: State, reason: Reason) -> Diagnosis:
    """For a run that did not succeed."""
    run = Inquiry(state, reason)
    run.culprit = culprit_in(run)
    for rule in RULES:
        if reason in rule.reasons and (found := rule.find(run)):
            if rule.blame == Blame.TOOL and (hook := getattr(found.evidence, "hook", "")):
                run.doubt(
                    found._replace(says=f"{found.says}, after the hook {hook} had changed that call"),
                    Blame.TOOL,
                    Blame.HARNESS,
                )
                break
            if rule.blame == Blame.UNKNOWN:
                break
            return Diagnosis(rule.blame, rule.name, *_told(state, reason, found.says), state.seq_of(found.evidence))
    suspects = tuple(dict.fromkeys(each for _, parties in run.doubts for each in parties)) or (
        Blame.MODEL,
        Blame.HARNESS,
    )
    says = f"the record does not show whether {' or '.join(map(_PARTIES.__getitem__, suspects))} is at fault"
    found = run.doubts[0][0] if run.doubts else None
    told = _told(state, reason, f"{found.says}, and {says}" if found else says)
    return Diagnosis(Blame.UNKNOWN, "thin_evidence", *told, state.seq_of(found.evidence) if found else 0, suspects)


def _told(state: State, reason: Reason, why: str) -> tuple[str, str]:
    words = ": ".join(filter(None, [_what_happened(state, reason), why]))
    words = f"after the hand-off to {state.holder}, {words}" if state.start is not state.first_start else words
    words = f"{words[:1].upper()}{words[1:]}."
    return sentence(with_content(words), LONGEST_CAUSE), sentence(without_content(words), LONGEST_CAUSE)


def _what_happened(state: State, reason: Reason) -> str:
    policy, rejection = state.start.policy or {}, state.progress.rejection
    match reason:
        case Reason.STUCK:
            return "the run was stopped as stuck"
        case Reason.ABORTED:
            return "the framework ended the run with an error"
        case Reason.MAX_STEPS:
            return f"the limit of {policy.get('max_steps', len(state.progress.steps))} steps was reached"
        case Reason.TIMEOUT:
            return f"the deadline of {policy.get('deadline_seconds') or 0:g} s passed"
        case Reason.BUDGET:
            return f"the budget was used up after {state.usage.total_tokens:,} tokens"
        case Reason.CHECK_FAILED | Reason.INVALID_OUTPUT:
            return rejected(rejection, quoting=True) if rejection else "the answer failed a check"
        case Reason.ANSWERED:
            return "the answer is in doubt"
        case Reason.CONTEXT_EXHAUSTED:
            return "the context did not fit"
    return ""
