"""A run that was made from another framework's spans can be read, and never run again."""

from harness.errors import UsageError
from harness_telemetry.journal import RunRow
from harness_telemetry.vocabulary import RECEIVED


def require_ours(run: RunRow) -> None:
    if run.variant == RECEIVED:
        raise UsageError(
            f"Run {run.run_id} is from another framework's spans, so it cannot be resumed, replayed, forked or proved."
        )
