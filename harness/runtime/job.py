"""One task as its caller gave it, checked before anything is spent."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.errors import UsageError
from harness.state import State
from harness.tools.context import ActiveCall, current_call
from harness_telemetry.events import Event
from harness_telemetry.redaction import clean

LONGEST_TASK = 10_000_000  # characters
MOST_TAGS = 200
LONGEST_LABEL = 4096

Tags = Iterable[str] | Mapping[str, Any]

_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}")


@dataclass(slots=True)
class Job:
    task: str
    run_id: str
    has_chosen_id: bool
    user: str = ""
    tags: tuple[str, ...] = ()
    conversation: str = ""
    origin: str = ""
    deps: Any = None
    stream: bool = False
    on_event: Callable[[Event], Any] | None = None
    on_text: Callable[[str], None] | None = None
    launch: dict[str, Any] | None = None
    case: dict[str, Any] | None = None
    is_final: Callable[[Any], bool] = lambda ending: True  # a queue may go on after some endings
    caller: ActiveCall | None = field(default_factory=current_call.get)


def new_job(
    task: str,
    *,
    run_id: str | None = None,
    user: str | None = None,
    tags: Tags | None = None,
    conversation: str | None = None,
    **others: Any,
) -> Job:
    if not isinstance(task, str) or not task.strip():
        raise UsageError("The task must be text, and not empty.")
    if len(task) > LONGEST_TASK:
        raise UsageError(f"The task is longer than {LONGEST_TASK:,} characters.")
    return Job(
        clean(task),
        new_id() if run_id is None else checked_id("run id", run_id),
        run_id is not None,
        label("user", user) or (caller.user if (caller := current_call.get()) else ""),
        _tags(tags or ()),
        "" if conversation is None else checked_id("conversation's name", conversation),
        **others,
    )


def job_of(run_id: str, state: State) -> Job:
    """The job that a recorded run was given."""
    start, task = state.start, state.transcript.task.text
    return Job(task, run_id, True, start.user, start.tags, start.conversation, launch=start.launch, case=start.case)


def new_id() -> str:
    return os.urandom(8).hex()


def checked_id(what: str, name: object) -> str:
    if not _ID.fullmatch(str(name)):
        raise UsageError(f"A {what} is 1 to 128 letters, digits or any of _ . : @ -, and {name!r} is not.")
    return str(name)


def _tags(tags: Tags) -> tuple[str, ...]:
    if isinstance(tags, Mapping):
        tags = [f"{key}={value}" for key, value in tags.items()]
    listed = tuple(filter(None, (label("tag", tag) for tag in ([tags] if isinstance(tags, str) else tags))))
    if len(listed) > MOST_TAGS:
        raise UsageError(f"A run can have at most {MOST_TAGS} tags.")
    return listed


def label(what: str, value: object) -> str:
    text = "" if value is None else str(value)
    if len(text) > LONGEST_LABEL:
        raise UsageError(f"A {what} can be at most {LONGEST_LABEL} characters long.")
    return clean(text).replace("\n", " ").replace("\0", " ")
