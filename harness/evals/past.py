"""Comparisons on suites, kept as the command reported them. What runs said is left to the runs, to be erased there."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec

from harness.evals.gate import COULD_NOT_RUN
from harness.evals.report import Finding, Flip, Repeat, Report, Side, repeats_of
from harness.evals.trials import Trial
from harness_telemetry.journal import Journal, JournalError, comparisons
from harness_telemetry.redaction import clean, redact

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class _Findings:
    report: Report  # without its flips and tasks
    agents: list[str]
    flips: int


@dataclass(frozen=True)
class Past(_Findings):
    key: str
    at: int


@dataclass(frozen=True)
class Detail:
    runs: dict[str, list[Repeat]]  # by variant
    flipped: list[Flip]  # without their tasks' ids, causes and links
    sent: list[str]  # the traces that reached a collector


def keep(journal: Journal, report: Report, trials: Sequence[Trial], sent: set[str], quoting: Collection[str]) -> str:
    """Returns its key, which the same runs and verdicts get again. `quoting` has the notes that must not be kept."""
    by_variant = defaultdict(list)
    for each in trials:
        by_variant[each.run.variant].append(each)
    runs = {name: repeats_of(own) for name, own in by_variant.items()}
    flipped = [
        replace(each, task="", under_variant=_bare(each.under_variant), under_baseline=_bare(each.under_baseline))
        for each in report.flipped
    ]
    kept = replace(
        report,
        title=redact(clean(report.title)),
        notes=[redact(clean(each)) for each in report.notes if each not in quoting],
        faults=[redact(clean(each)) for each in report.faults],
        gate=[_without_cause(each) for each in report.gate],
        flipped=[],
        tasks=[],
    )
    key = hashlib.sha256(msgspec.json.encode([runs, flipped, kept.comparisons, kept.gate])).hexdigest()[:12]
    findings = _Findings(kept, sorted({each.run.agent for each in trials}), len(flipped))
    comparisons.save(
        journal, key, msgspec.json.encode(findings), msgspec.json.encode(Detail(runs, flipped, sorted(sent)))
    )
    return key


def past_comparisons(journal: Journal) -> list[Past]:
    """Newest first."""
    found = comparisons.findings(journal)
    return [Past(**vars(_decode(stored, _Findings)), key=key, at=at) for key, at, stored in found]


def detail_of(journal: Journal, past: Past) -> Detail:
    return _decode(comparisons.detail(journal, past.key), Detail)


def sent_before(journal: Journal, traces: set[str], since: int) -> set[str]:
    """Those of the traces that an earlier comparison sent. None from before `since` can have had their runs."""
    earlier = (detail_of(journal, each) for each in past_comparisons(journal) if each.at >= since)
    return {trace for each in earlier for trace in each.sent if trace in traces}


def _bare(side: Side) -> Side:
    return replace(side, trace="", cause="")


def _without_cause(finding: Finding) -> Finding:
    """The words of a condition that could not run may quote a run."""
    words = f"The gate cannot say whether {finding.name}: some runs had no grade, or nothing to be compared with."
    return replace(finding, words=words) if finding.verdict == COULD_NOT_RUN else finding


def _decode(stored: bytes, kind: type[Stored]) -> Stored:
    try:
        return msgspec.json.decode(stored, type=kind)
    except msgspec.DecodeError as error:
        raise JournalError(f"The journal holds a damaged comparison: {error}.") from error
