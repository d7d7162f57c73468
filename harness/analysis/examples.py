"""For each cause of failure, one run that was compared with good ones. Comparing is slow, so it is kept a while."""

import time
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from harness.analysis.explain import ExplainedRun, Explanation
from harness_telemetry.journal import Journal, RunRow

KEPT_SECONDS = 900


class Example(NamedTuple):
    run: RunRow
    overturned: Explanation | None
    sources: list[str]  # the runs that the explanation may quote
    expires: float


class Examples:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Example] = {}

    def of(self, journal: Journal, cause: Hashable, latest: RunRow, run_ids: Sequence[str]) -> Example:
        """One of these runs. Whatever quotes a run that has been erased is made again."""
        now = time.monotonic()
        self._kept = {key: each for key, each in list(self._kept.items()) if each.expires > now}
        if (kept := self._kept.get(cause)) and kept.run.run_id in run_ids:
            whole = [row for row in journal.get_all(kept.sources) if not row.forgotten]
            if len(whole) == len(kept.sources):
                return kept
        run = ExplainedRun(journal, latest)
        sources = [latest.run_id, *(each.row.run_id for each in (run.peers.runs if run.overturned else ()))]
        example = self._kept[cause] = Example(latest, run.overturned, sources, now + KEPT_SECONDS)
        return example
