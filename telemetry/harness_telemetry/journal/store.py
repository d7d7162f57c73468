"""Reading runs, and becoming a run's owner."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from typing import Any

from harness_telemetry.events import Event
from harness_telemetry.journal.database import Database
from harness_telemetry.journal.errors import JournalError
from harness_telemetry.journal.filters import RunFilter
from harness_telemetry.journal.rows import RUN_COLUMNS, RunRow, decode_event, places, this_process
from harness_telemetry.journal.writer import IDS_AT_ONCE, RunLog, Writer
from harness_telemetry.lazy import lazy
from harness_telemetry.vocabulary import RECEIVED


class Journal:
    def __init__(self, database: Database) -> None:
        self.database = database

    @lazy
    def writer(self) -> Writer:
        return Writer(self.database)

    def flush(self, seconds: float) -> bool:
        """Whether all that this process recorded is settled. The time counts from when the journal last answered."""
        if "writer" not in vars(self):
            return True
        waited = time.monotonic() - (self.writer.busy_since or time.monotonic())
        return bool(wait([self.writer.barrier()], max(seconds - waited, 0.2)).done)

    def begin(self, row: RunRow) -> RunLog:
        """Own a run whose id is random, so that nobody else can have it. This waits for nothing."""
        row.owner, row.heartbeat = this_process(), time.time_ns()
        return RunLog(self.writer, row, seq=0, stored=False)

    def runs(self, matching: RunFilter | None = None, limit: int = 2**62, offset: int = 0) -> list[RunRow]:
        """Newest first."""
        where, values = (matching or RunFilter()).as_sql()
        return self.select(f"{where} ORDER BY started DESC LIMIT ? OFFSET ?", *values, limit, offset)

    def select(self, where: str, *values: Any) -> list[RunRow]:
        return [RunRow(*row) for row in self.database.query(f"SELECT {RUN_COLUMNS} FROM runs WHERE {where}", values)]

    def unqueued_under_way(self) -> list[RunRow]:
        return self.select("outcome = '' AND queued = 0")

    def children(self, run_id: str, limit: int = 2**62) -> list[RunRow]:
        """The latest of a run's forks, its next turn, and the runs that its tools started."""
        # The second test lets the database use its partial index.
        where = "{0} = ? AND {0} <> '' ORDER BY started DESC LIMIT ?"
        return [row for link in ("parent_run", "caller_run") for row in self.select(where.format(link), run_id, limit)][
            :limit
        ]

    def count(self, matching: RunFilter) -> int:
        where, values = matching.as_sql()
        return int(self.database.query(f"SELECT count(*) FROM runs WHERE {where}", values)[0][0])

    def facts_of(self, run_ids: Sequence[str], kinds: Sequence[str]) -> Iterator[tuple[str, Event]]:
        """These runs' events of these kinds, in order and without their content."""
        for start in range(0, len(run_ids), IDS_AT_ONCE):
            ids = run_ids[start : start + IDS_AT_ONCE]
            where = f"run_id IN ({places(ids)}) AND kind IN ({places(kinds)}) ORDER BY run_id, seq"
            rows = self.database.query(f"SELECT run_id, format, kind, facts FROM events WHERE {where}", [*ids, *kinds])
            yield from ((run_id, decode_event(*stored)) for run_id, *stored in rows)

    def get(self, run_id: str) -> RunRow | None:
        return next(iter(self.select("run_id = ?", run_id)), None)

    def get_all(self, run_ids: Sequence[str]) -> list[RunRow]:
        """In the order given, without those that are gone."""
        rows = self.select(f"run_id IN ({places(run_ids)})", *run_ids) if run_ids else []
        found = {row.run_id: row for row in rows}
        return [found[each] for each in run_ids if each in found]

    def find(self, name: str) -> RunRow:
        """A run by its id, by the start of its id, or `last`."""
        if run := self.get(name):
            return run
        if name == "last":
            found = self.runs(limit=1)
        else:
            found = self.select("substr(run_id, 1, ?) = ? LIMIT 2", len(name), name) if name else []
        if len(found) > 1:
            raise JournalError(f"More than one run's id starts with {name!r}.")
        if not found:
            raise JournalError(f"The journal {self.database.name} has no run {name!r}.")
        return found[0]

    def events(self, run_id: str, with_content: bool = True) -> list[Event]:
        sql = f"SELECT format, kind, facts{', content' * with_content} FROM events WHERE run_id = ? ORDER BY seq"
        events = [decode_event(*row) for row in self.database.query(sql, (run_id,))]
        if events and events[-1].seq != len(events):
            raise JournalError(f"Run {run_id} is damaged: some of its events are missing from the journal.")
        return events

    def has_begun(self, run_id: str) -> bool:
        """Whether its start was recorded. The one that stands in for it after a death has no content."""
        sql = "SELECT 1 FROM events WHERE run_id = ? AND kind = 'start' AND content IS NOT NULL LIMIT 1"
        return bool(self.database.query(sql, (run_id,)))

    def last_seq(self, run_id: str) -> int:
        return int(self.database.query("SELECT coalesce(max(seq), 0) FROM events WHERE run_id = ?", (run_id,))[0][0])

    def last_in(self, conversation: str) -> RunRow | None:
        """The run that nothing in the conversation follows. Clocks of different machines could not say."""
        runs = self.select("conversation = ? AND conversation <> ''", conversation)
        followed = {run.parent_run for run in runs}
        return next((run for run in runs if run.run_id not in followed), None)

    def lineage(self, run: RunRow) -> list[Event]:
        """The events that a run's state is folded from: those of the runs that it continues, then its own."""
        return self.inheritance(run) + self.events(run.run_id)

    def inheritance(self, run: RunRow) -> list[Event]:
        parts = []
        while run.parent_run and run.variant != RECEIVED:  # which brings its own history
            if not (parent := self.get(run.parent_run)):
                raise JournalError(f"Run {run.run_id} continues run {run.parent_run}, which is not in the journal.")
            parts.append(self.events(parent.run_id)[: run.parent_seq])
            run = parent
        return [event for part in reversed(parts) for event in part]
