"""Puts leads in order: what best tells failures from successes, but a cause before its symptoms."""

from harness.analysis.changes.contrast import SLACK, Lead, beginning, split
from harness.statistics.onset import evidence

SYMPTOM_SLACK = 6  # wider, since a cause has passed the test of the outcomes already
STANDS_ALONE = 3  # a gain that keeps a lead in the list beside a better one


def rank(leads: list[Lead], failed: int) -> list[Lead]:
    best_of_each: dict[object, Lead] = {}
    for lead in sorted(leads, key=lambda each: each.doubt - each.gain):
        kind = lead.suspect.kind
        best_of_each.setdefault((kind, None if kind == "model" else lead.suspect.subject), lead)
    leads = list(best_of_each.values())
    symptoms = [[index for index, other in enumerate(leads) if _brings_about(lead, other, failed)] for lead in leads]
    scores = [lead.gain - lead.doubt for lead in leads]
    for _ in range(3):  # a symptom may have its own
        scores = [
            max([score, *(scores[each] + 0.01 for each in own)]) for score, own in zip(scores, symptoms, strict=True)
        ]
    order = sorted(range(len(leads)), key=lambda index: -scores[index])
    return [leads[each] for each in order if scores[each] >= max(scores) - SLACK or leads[each].gain > STANDS_ALONE]


def _brings_about(cause: Lead, symptom: Lead, failed: int) -> bool:
    """Whether it could, and whether the symptom shows in its runs and began when it did."""
    if cause is symptom or cause.suspect.kind not in symptom.symptom_of:
        return False
    if cause.seqs and symptom.seqs and not _comes_first(cause, symptom):
        return False
    if symptom.group and not cause.group and _brings_about(symptom, cause, failed):
        return False  # only that group's calls changed, though others make them too
    shown, known = (failed, symptom.group) if symptom.group else (symptom.runs, symptom.known)
    if not (known := known if cause.seqs and symptom.seqs else known & cause.known):
        return False
    gain = evidence(*split(shown, cause.runs, known)) - beginning(shown, known)[1]
    return gain > STANDS_ALONE if cause.needs_proof else gain >= -SYMPTOM_SLACK


def _comes_first(cause: Lead, symptom: Lead) -> bool:
    both = cause.seqs.keys() & symptom.seqs.keys()
    return 2 * sum(cause.seqs[run] < symptom.seqs[run] for run in both) > len(both)
