"""How a run's context grew, and what each reduction took from it."""

from dataclasses import dataclass, field

from harness.analysis.requests import request_of
from harness.analysis.stored_run import StoredRun
from harness.state import State
from harness_telemetry.events import Edited, Event, ModelCalled, Overflowed, Reduction, Trimmed
from harness_telemetry.messages import Message


@dataclass(frozen=True)
class Change:
    verb: str
    message: Message


@dataclass(frozen=True)
class Entry:
    """A request, or something that changed the room for the next one."""

    event: Event
    messages: int | None = None
    changes: list[Change] = field(default_factory=list)

    @property
    def is_request(self) -> bool:
        return isinstance(self.event, ModelCalled)


def history(stored: StoredRun) -> list[Entry]:
    entries = []
    for event, before in stored.with_states():
        if isinstance(event, ModelCalled) and not event.standalone:
            entries.append(Entry(event, len(request_of(event, before).messages) if before else None))
        elif isinstance(event, Reduction | Edited):
            entries.append(Entry(event, changes=changes(event, before) if before else []))
        elif isinstance(event, Overflowed):
            entries.append(Entry(event))
    return entries


def changes(event: Reduction | Edited, before: State) -> list[Change]:
    shown, whole = before.transcript.context, before.transcript.history
    if isinstance(event, Edited):
        old = [Change("replaced", shown[each]) for each in event.edited if each in shown]
        return old + [Change("added", message) for message in event.messages]
    found = [Change("removed", shown[each]) for each in event.dropped if each in shown]
    for message in event.messages:
        if message.id in shown and message.id not in event.dropped:
            found += [Change("shortened", shown[message.id]), Change("left", message)]
        else:
            found.append(Change("added", message))
    restored = event.restored if isinstance(event, Trimmed) else ()
    return found + [Change("recalled", whole[each]) for each in restored if each in whole]
