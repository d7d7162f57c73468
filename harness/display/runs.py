"""A run's row in the journal, as every screen shows it."""

from datetime import datetime
from typing import Any

from harness.analysis.stored_run import StoredRun
from harness_telemetry.journal import Journal, JournalError, RunRow


def local_time(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9).astimezone()


def status_of(run: RunRow) -> str:
    return run.outcome or ("running" if run.alive else "interrupted")


def awaiting(journal: Journal, run: RunRow) -> str:
    """A sentence on what a paused run waits for: a decision, or to be resumed. Empty for any other run."""
    try:
        return StoredRun(journal, run).awaiting
    except JournalError:  # a damaged run is still listed
        return run.cause


def seconds(run: RunRow) -> float | None:
    return (run.ended - run.started) / 1e9 if run.outcome else None


def summary(run: RunRow) -> dict[str, Any]:
    """A run as `--json` prints it."""
    same = ("reason", "blame", "cause", "agent", "variant", "origin", "trace_id", "task", "steps", "tokens", "cost")
    return {
        "run_id": run.run_id,
        "outcome": status_of(run),
        **{name: getattr(run, name) for name in same},
        "user": run.user_id,
        "tags": run.tag_list,
        "started": local_time(run.started).isoformat(timespec="milliseconds"),
        "seconds": seconds(run),
    }
