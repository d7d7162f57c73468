"""Says whose fault a failure was, from a run's state alone, so that it serves any run however it was recorded."""

from dataclasses import dataclass

from harness.blame.rules import RULES
from harness.state import State
from harness_telemetry.events import Event, ModelCalled, Reduction
from harness_telemetry.vocabulary import Blame, Reason


@dataclass(frozen=True)
class Diagnosis:
    blame: Blame
    rule: str = ""
    says: str = ""
    evidence: int = 0  # the seq of the event that shows it


def diagnose(state: State, reason: Reason) -> Diagnosis:
    if reason == Reason.CONTEXT_EXHAUSTED:
        return Diagnosis(Blame.HARNESS, "did_not_fit", "", state.seq_of(_what_filled_the_window(state)))
    for rule in RULES:
        if reason in rule.reasons and (evidence := rule.evidence(state)):
            return Diagnosis(rule.blame, rule.name, f"{rule.says} {_details(evidence)}", state.seq_of(evidence))
    if reason == Reason.ANSWERED:
        return Diagnosis(Blame.NONE)
    return Diagnosis(Blame.UNKNOWN, "thin_evidence", "The events do not show who is to blame.")


def _what_filled_the_window(state: State) -> Event:
    results = (each for step in state.progress.steps for each in step.results.values())
    largest = max(results, key=lambda each: each.result_tokens, default=None)
    return state.progress.overflow or state.progress.reduction or largest or state.start


def _details(evidence: Event) -> str:
    if isinstance(evidence, ModelCalled) and evidence.error:
        return f"{evidence.model}: {evidence.note}"
    return f"At step {evidence.step}: {evidence.note}" if isinstance(evidence, Reduction) else evidence.note
