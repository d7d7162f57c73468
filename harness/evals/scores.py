"""Verdicts that arrive after a run has ended."""

import math
import os

from harness.control.checks import settle
from harness.errors import UsageError
from harness_telemetry.events import Checked
from harness_telemetry.recorder import record_after_end
from harness_telemetry.redaction import clean, sentence
from harness_telemetry.sinks import CollectorRegistry, Sinks, TracerProvider

LONGEST_COMMENT = 100_000


def score(
    run_id: str,
    passed: bool,
    *,
    name: str = "score",
    value: float | None = None,
    comment: str = "",
    tracer_provider: TracerProvider | None = None,
    registry: CollectorRegistry | None = None,
    journal: str | os.PathLike[str] | None = None,
) -> None:
    """Record a check of an ended run, in that run's own trace. The run's outcome stays as it was."""
    if passed not in (True, False):
        raise UsageError(f"A score is True or False, not {passed!r}. Give a figure beside it, as value=.")
    if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
        raise UsageError(f"A score's value must be a finite number, not {value!r}.")
    if len(comment) > LONGEST_COMMENT:
        raise UsageError(f"A score's comment can be at most {LONGEST_COMMENT:,} characters long.")
    sinks = Sinks(tracer_provider, registry, os.fspath(journal) if journal else None)
    if not (sinks.journal and (run := sinks.journal.get(run_id))):
        raise UsageError(f"The journal has no run {run_id!r}.")
    event = Checked(source="score", check=score_name(name), value=value)
    event.detail = "" if run.forgotten else clean(comment)
    settle(event, "pass" if passed else "fail")
    record_after_end(sinks, sinks.journal, run, [event])


def score_name(name: str) -> str:
    return sentence(name, 100) or "score"
