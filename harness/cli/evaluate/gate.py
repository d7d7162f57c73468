"""A gate's exit status: 0 passed, 1 failed, 2 could not run."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from harness.cli.evaluate.report import write_for_ci
from harness.cli.foreground import leave
from harness.cli.terminal import complain
from harness.errors import UsageError
from harness.evals.gate import COULD_NOT_RUN, FAILED, PASSED, conclusion, overall
from harness.evals.report import Finding, Report
from harness_telemetry.journal import JournalError
from harness_telemetry.redaction import redact

STATUSES = {PASSED: 0, FAILED: 1, COULD_NOT_RUN: 2}


@contextmanager
def guarded(is_gated: bool, junit: Path | None = None, markdown: Path | None = None) -> Iterator[None]:
    """What stops a comparison is said in its files too. Python exits with 1 on a crash, which would read as worse."""
    try:
        yield
    except Exception as error:
        stopped = Finding("comparison", COULD_NOT_RUN, redact(str(error) or type(error).__name__))
        write_for_ci(Report("The comparison stopped", True, 0, [], [], [], gate=[stopped]), junit, markdown)
        if not is_gated or isinstance(error, UsageError | JournalError):
            raise
        traceback.print_exc()
        leave(STATUSES[COULD_NOT_RUN])


def leave_by(report: Report, as_json: bool) -> NoReturn:
    for each in report.gate:
        if each.verdict == COULD_NOT_RUN or (each.verdict == FAILED and as_json):
            complain(each.words)
    if as_json and report.gate:
        complain(conclusion(report.gate))
        for warning in report.warnings:
            complain(f"Warning: {warning}")
    leave(STATUSES[overall(report.gate)])
