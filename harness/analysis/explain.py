"""The best that is known of why a run went wrong: the rules' verdict, weighed against other runs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from harness.analysis.peers import Peers, Record
from harness.analysis.relevance import was_needed
from harness.analysis.stored_run import StoredRun
from harness.analysis.unusual import Finding, findings_of
from harness.blame import diagnose
from harness.blame.inquiry import Inquiry
from harness_telemetry.events import Event, Reduction, ToolCalled
from harness_telemetry.journal import JournalError
from harness_telemetry.vocabulary import Blame, Outcome, Reason

PARTIES = (Blame.MODEL, Blame.TOOL, Blame.HARNESS, Blame.SYSTEM)


@dataclass(frozen=True)
class Explanation:
    blame: Blame
    cause: str
    rule: str = ""
    evidence: Event | None = None
    suspects: tuple[Blame, ...] = ()  # when the blame is unknown
    findings: tuple[Finding, ...] = ()


class ExplainedRun(StoredRun):
    """For pages, which must give the verdict that `harness why` gives."""

    @cached_property
    def peers(self) -> Peers:
        return Peers(self)

    @cached_property
    def overturned(self) -> Explanation | None:
        """The verdict, if other runs show that the one on record is wrong."""
        if self.gap or not self.went_wrong or self.proof:
            return None
        with suppress(JournalError):  # one damaged run among the others does not hide this one
            if (found := explain(self, self.peers)).rule == "other_runs":
                return found
        return None

    @property
    def evidence(self) -> Event | None:
        return self.overturned.evidence if self.overturned else super().evidence


def explain(run: StoredRun, peers: Peers | None = None) -> Explanation:
    """A proof that was recorded on the run has the last word."""
    if not run.went_wrong:
        return by_the_rules(run)
    found = before_any_proof(run, peers or Peers(run))
    if proof := run.proof:
        return Explanation(Blame(proof.blame), proof.note, "proved", run.evidence, findings=found.findings)
    return found


def before_any_proof(run: StoredRun, peers: Peers) -> Explanation:
    record = Record(run)
    found = replace(by_the_rules(run), findings=tuple(findings_of(record, peers)))
    if run.row.reason in (Reason.MODEL_ERROR, Reason.SYSTEM_ERROR):  # which no result of a tool brings about
        return found
    inquiry = Inquiry(run.state, Reason(run.row.reason))
    bearing = [each for each in found.findings if _bears_on(each, found, inquiry, peers)]
    for finding in bearing:
        if finding.blame != found.blame and _outweighs(finding, replace(found, findings=tuple(bearing)), record, peers):
            return Explanation(finding.blame, finding.says, "other_runs", finding.event, findings=found.findings)
    changed = next((each for each in bearing if each.kind == "value" and _came_first(each, found)), None)
    if changed and found.blame == Blame.MODEL:  # data may rightly change, so this only raises a doubt
        cause = f"The model may have been misled. {changed.says}"
        return Explanation(Blame.UNKNOWN, cause, "other_runs", changed.event, (Blame.TOOL, Blame.MODEL), found.findings)
    return found


def limit_was_enough(run: Record, peers: Peers) -> bool | None:
    """Whether good runs of the same task kept within the limit that ended this one. None if nothing says."""
    policy, good = run.start.policy or {}, peers.of_the_task
    if run.row.reason == Reason.MAX_STEPS and good:
        return all(each.row.steps <= policy["max_steps"] for each in good)
    if run.row.reason == Reason.BUDGET and good:
        return all(each.row.steps < run.row.steps for each in good)
    return None


def by_the_rules(run: StoredRun) -> Explanation:
    if run.row.outcome == Outcome.SUCCESS and run.failed_score:
        found = diagnose(run.state, Reason.CHECK_FAILED)
        return Explanation(found.blame, found.cause, found.rule, run.event(found.evidence), found.suspects)
    ending = run.termination
    cause, suspects = run.ended.cause if run.ended else ending.note, tuple(map(Blame, ending.suspects))
    return Explanation(Blame(ending.blame), cause, ending.rule, run.event(ending.evidence), suspects)


def _bears_on(finding: Finding, found: Explanation, run: Inquiry, peers: Peers) -> bool:
    """Evidence against the model gives way only to what the run needed. Any call can use up the time."""
    if not isinstance(finding.event, ToolCalled) or (finding.kind == "slow" and run.reason == Reason.TIMEOUT):
        return True
    if found.evidence and found.evidence.seq == finding.event.seq and not finding.fields:
        return True
    is_needed = was_needed(finding, run, peers)
    return found.blame != Blame.MODEL if is_needed is None else is_needed


def _outweighs(finding: Finding, found: Explanation, record: Record, peers: Peers) -> bool:
    if finding.kind == "path":
        return _model_left_the_path(finding, found, record, peers)
    if found.blame == Blame.UNKNOWN:
        return finding.blame in PARTIES and finding.kind != "value"
    return found.blame in finding.overrules and (finding.kind != "shape" or _came_first(finding, found))


def _came_first(finding: Finding, found: Explanation) -> bool:
    return not found.evidence or finding.event.seq <= found.evidence.seq


def _model_left_the_path(finding: Finding, found: Explanation, record: Record, peers: Peers) -> bool:
    """There is more than one good way through a task, so another way counts only where nothing else is odd."""
    if any(each.blame not in (Blame.MODEL, Blame.UNKNOWN) for each in found.findings):
        return False
    if any(isinstance(each, Reduction) for each in record.events):
        return False
    if found.blame == Blame.HARNESS:
        return bool(limit_was_enough(record, peers))
    if found.blame == Blame.UNKNOWN:
        odd = found.evidence
        is_later_call = isinstance(odd, ToolCalled) and odd.step > finding.event.step and bool(odd.error)
        return not is_later_call and limit_was_enough(record, peers) is not False
    return False
