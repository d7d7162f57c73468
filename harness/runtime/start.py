"""Becomes the owner of a run in the journal, and finds the state that it starts from."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from msgspec import structs

from harness.errors import UsageError
from harness.model.tokens import Counter
from harness.runtime.config import AgentConfig
from harness.runtime.conversation import Conversation, state_after
from harness.runtime.job import Job
from harness.state import State
from harness_telemetry.events import Event, Started
from harness_telemetry.forking import in_forked_child
from harness_telemetry.journal import Journal, RunLog, RunRow, RunTaken, takeover
from harness_telemetry.journal.errors import JournalBusy
from harness_telemetry.journal.rows import tag_column
from harness_telemetry.journal.writer import claims
from harness_telemetry.recorder import enclosing_run
from harness_telemetry.redaction import identifier, sentence
from harness_telemetry.vocabulary import RECEIVED, Labels

T = TypeVar("T")

JOURNAL_SECONDS = 3  # what the journal is given to answer, however short the deadline

_undoing: set[futures.Future[None]] = set()  # claims whose callers have gone
in_forked_child(_undoing.clear)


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
    return await claim(partial(start_in_journal, journal, row, job), config.variant.deadline_seconds)


async def claim(work: Callable[[], T], deadline_seconds: float | None) -> T:
    """Does work that makes this process a run's owner. If the caller does not get the result, that is undone."""
    logs: list[RunLog] = []
    earlier = _undoing.copy()

    def attempt() -> T:
        claims.set(logs)
        try:
            return work()
        except UsageError:
            if not earlier or any(log.stored for log in logs):
                raise
        futures.wait(earlier, JOURNAL_SECONDS)  # one of them may be all that was in the way
        return work()

    def undo() -> None:
        futures.wait([claiming])
        futures.wait([log.release() for log in logs])

    claiming = _in_thread(attempt)
    try:
        async with asyncio.timeout(deadline_seconds and max(deadline_seconds, JOURNAL_SECONDS)):
            return await asyncio.wrap_future(claiming)
    except BaseException as error:
        _undoing.add(undone := _in_thread(undo))
        undone.add_done_callback(_undoing.discard)
        # Briefly, so that the next turn finds the conversation free, in whichever process.
        await asyncio.wait([asyncio.wrap_future(undone)], timeout=1)
        if isinstance(error, TimeoutError):
            raise JournalBusy("The journal is locked or silent, so the run could not begin by its deadline.") from None
        raise


def _in_thread(work: Callable[[], T]) -> futures.Future[T]:
    """A daemon, since neither the loop nor Python may wait for a locked journal as they close."""
    future: futures.Future[T] = futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="harness-claim", daemon=True).start()
    return future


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


def labelled(row: RunRow, config: AgentConfig) -> RunRow:
    """For a run that is taken over, perhaps under other values than it had."""
    return structs.replace(row, variant=config.variant.name, fingerprint=config.fingerprint)


def recorded_state(journal: Journal, run: RunRow) -> State:
    if run.forgotten:
        raise UsageError(f"The content of run {run.run_id} was erased.")
    return state_after(journal, run)


def reserve(journal: Journal, row: RunRow, parent: RunRow | None) -> RunLog:
    try:
        return takeover.reserve(journal, row, parent)
    except RunTaken as error:
        if not (other := journal.get(row.run_id)):
            raise UsageError(
                f"The conversation {row.conversation} is busy." if row.conversation else str(error)
            ) from error
        if not (other.alive or parent or other.parent_run or other.forgotten or journal.has_begun(other.run_id)):
            return takeover.take_over(journal, other)  # its process died before it had done anything
        raise UsageError(str(error)) from error


def start_in_journal(journal: Journal, row: RunRow, job: Job) -> StartingPoint:
    conversation = Conversation.read(journal, row.conversation)
    last = conversation.last
    if last and last.variant == RECEIVED:
        raise UsageError(f"The conversation {row.conversation} is another framework's. Choose another name.")
    if last and any(each.role != "system" for each in job.history):
        raise UsageError(f"The conversation {row.conversation} has its history already. Only its first run takes one.")
    if last and last.alive and journal.flush(JOURNAL_SECONDS):  # its ending may be on its way from this process
        conversation = Conversation.read(journal, row.conversation)
        last = conversation.last
    if last and last.alive:
        busy = f"The conversation {row.conversation} is busy with run {last.run_id}."
        raise UsageError(busy) from RunTaken(busy)  # which tells a worker to try again
    state = conversation.fold()
    if (job.private or state.is_private) and state.users - {identifier(job.user)}:
        raise UsageError(f"The conversation {row.conversation} is private, and has another user's turns.")
    if last:
        row.parent_run, row.parent_seq = last.run_id, journal.last_seq(last.run_id)
    return StartingPoint(row.labels, reserve(journal, row, last), state)
