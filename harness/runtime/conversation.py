"""Reads a conversation from its checkpoint and the few turns since, and moves the checkpoint on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

from harness.context.ledger import latest_writes
from harness.context.recall import end_of_shelf
from harness.state import State, checkpoint
from harness.state.checkpoint import Kept
from harness.state.recent import recent_ids
from harness_telemetry.events import Event, Started
from harness_telemetry.journal import Journal, JournalError, RunRow, checkpoints
from harness_telemetry.journal.errors import JournalBusy
from harness_telemetry.journal.turns import following

EVENTS_BETWEEN_CHECKPOINTS = 40  # folding that many costs about as much as writing a checkpoint


@dataclass
class Conversation:
    journal: Journal
    last: RunRow | None  # the run that nothing follows
    _state: State | None = None  # the checkpoint's, which is as of the first event of `_runs`
    _runs: tuple[RunRow, ...] = ()

    @classmethod
    def read(cls, journal: Journal, name: str) -> "Conversation":
        if not name:
            return cls(journal, None)
        state, runs = _from_checkpoint(journal, name)
        return cls(journal, runs[-1] if runs else journal.last_in(name), state, runs)

    def fold(self) -> State:
        """The state after the last run. Call it once.

        A checkpoint is made here, of stored events alone, so it has nothing that redaction kept out of them.
        """
        journal, state = self.journal, self._state or State()
        if not self.last:
            return state
        own = journal.events(self.last.run_id)
        events = _since_checkpoint(journal, self._runs, own) if self._runs else journal.inheritance(self.last) + own
        for count, event in enumerate(events):
            state.fold(event)
            if count >= EVENTS_BETWEEN_CHECKPOINTS and own and event is own[0] and _begins_task(event):
                _save(journal, self.last, state)
        return state


def state_after(journal: Journal, run: RunRow) -> State:
    """The fold of a run's lineage. It writes nothing."""
    state, runs = _from_checkpoint(journal, run.conversation) if run.conversation else (None, ())
    ids = [each.run_id for each in runs]
    if not state or run.run_id not in ids:
        return State.of(journal.lineage(run))
    for event in _since_checkpoint(journal, runs[: ids.index(run.run_id) + 1], journal.events(run.run_id)):
        state.fold(event)
    return state


def _from_checkpoint(journal: Journal, name: str) -> tuple[State | None, tuple[RunRow, ...]]:
    """If there is a sound one: its state, and the runs from its own to the last."""
    try:
        found = checkpoints.load(journal, name)
    except JournalBusy:
        raise  # the events are out of reach too
    except JournalError as error:
        found = None
        _warn_once(str(error))
    if found:
        run, data = found
        if state := checkpoint.decode(data, _label(run), partial(_covered, journal, run)):
            return state, (run, *following(journal, name, run.run_id, 2**62))
    return None, ()


def _since_checkpoint(journal: Journal, runs: Sequence[RunRow], last: list[Event]) -> list[Event]:
    earlier = (each for run, child in pairwise(runs) for each in journal.events(run.run_id)[: child.parent_seq])
    return [*earlier, *last][1:]


def _begins_task(event: Event) -> bool:
    return isinstance(event, Started) and bool(event.policy) and event.has_task and not event.resumed


def _label(run: RunRow) -> str:
    """With its time, since a deleted run's id can be chosen again."""
    return f"{run.run_id} {run.started} {run.conversation}"


def _covered(journal: Journal, run: RunRow) -> list[Event]:
    events = journal.inheritance(run) + journal.events(run.run_id)[:1]
    # Looked at afterwards, so that an erasure in the middle of the reading shows too.
    if not (now := journal.get(run.run_id)) or _label(now) != _label(run):
        raise JournalError(f"The earlier turns of the conversation {run.conversation} were erased from the journal.")
    return events


def _save(journal: Journal, run: RunRow, state: State) -> None:
    data = checkpoint.encode(state, _worth_keeping(state), _label(run))
    try:
        checkpoints.save(journal, run, data)
    except JournalError as error:
        _warn_once(str(error))


def _worth_keeping(state: State) -> Kept:
    """Leaving something out costs the turn that needs it time, and never changes what it does."""
    transcript = state.transcript
    writes, shelved = latest_writes(state), end_of_shelf(state)
    ids = {*recent_ids(transcript), *transcript.context, *shelved, transcript.last_shortened}
    for number in (each for numbers in writes.values() for each in numbers):
        while number in transcript.calls:  # back to its reply, whose id a ledger takes
            ids.add(number)
            number -= 1
    return Kept(ids, writes, shelved)


@lru_cache(maxsize=10)
def _warn_once(cause: str) -> None:
    logging.getLogger("harness").warning("harness: without a checkpoint, long conversations are slower. %s", cause)
