"""Becomes the owner of a run in the journal, and finds the state that it starts from."""

import asyncio
import time
from dataclasses import dataclass

from harness.errors import UsageError
from harness.model.tokens import Counter
from harness.runtime.config import AgentConfig
from harness.runtime.job import Job
from harness.state import State
from harness_telemetry.events import Event, Started
from harness_telemetry.journal import Journal, RunLog, RunRow, RunTaken
from harness_telemetry.journal.rows import tag_column
from harness_telemetry.journal.takeover import take_over
from harness_telemetry.recorder import enclosing_run
from harness_telemetry.redaction import identifier, sentence
from harness_telemetry.vocabulary import Labels


@dataclass(frozen=True)
class StartingPoint:
    labels: Labels
    log: RunLog | None
    state: State
    has_new_task: bool = True
    resumed: bool = False
    follows: Started | None = None  # the start of the segment that this one's trace links to
    first_event: Event | None = None  # after the start: a fork's edits, or the wait in the queue
    counter: Counter | None = None


async def start_run(config: AgentConfig, job: Job) -> StartingPoint:
    row, journal = row_of(config, job), config.sinks.journal
    if not journal:
        if job.conversation:
            raise UsageError("A conversation is kept in the journal, which is switched off.")
        return StartingPoint(row.labels, None, State())
    if not (job.has_chosen_id or job.conversation):
        return StartingPoint(row.labels, journal.begin(row), State())
    return await asyncio.to_thread(_start_in_journal, journal, row)


def row_of(config: AgentConfig, job: Job) -> RunRow:
    caller_run = job.caller.run_id if job.caller else enclosing_run()
    return RunRow(
        job.run_id,
        config.name,
        config.variant.name,
        job.origin or ("nested" if caller_run else "live"),
        time.time_ns(),
        config.fingerprint,
        identifier(job.user),
        tag_column(tuple(map(identifier, job.tags))),
        job.conversation,
        caller_run=caller_run,
        task=sentence(job.task),
    )


def whole_lineage(journal: Journal, run: RunRow) -> list[Event]:
    if run.forgotten:
        raise UsageError(f"The content of run {run.run_id} was erased.")
    return journal.lineage(run)


def reserve(journal: Journal, row: RunRow) -> RunLog:
    try:
        return journal.reserve(row)
    except RunTaken as error:
        if not (other := journal.get(row.run_id)):
            raise UsageError(f"The conversation {row.conversation} is busy." if row.conversation else error) from error
        if not (other.alive or other.parent_run or other.forgotten or journal.has_begun(other.run_id)):
            return take_over(journal, other)  # its process died before it had done anything
        raise UsageError(str(error)) from error


def _start_in_journal(journal: Journal, row: RunRow) -> StartingPoint:
    state = State()
    if row.conversation and (last := journal.last_in(row.conversation)):
        if last.alive:
            raise UsageError(f"The conversation {row.conversation} is busy with run {last.run_id}.")
        state = State.of(journal.lineage(last))
        row.parent_run, row.parent_seq = last.run_id, journal.last_seq(last.run_id)
    return StartingPoint(row.labels, reserve(journal, row), state)
