"""One task as its caller gave it, checked before anything is spent."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from harness.attachments import File, Files, files_of
from harness.errors import UsageError
from harness.runtime.history import History, read_history
from harness.state import State
from harness.state.suite_row import SuiteRow, reading_of
from harness.tools.context import ActiveCall, current_call
from harness_telemetry.events import Event
from harness_telemetry.messages import Message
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
    private: bool = False
    origin: str = ""
    deps: Any = None
    stream: bool = False
    on_event: Callable[[Event], Any] | None = None
    on_text: Callable[[str], None] | None = None
    launch: dict[str, Any] | None = None
    case: SuiteRow | None = None
    history: tuple[Message, ...] = ()
    files: tuple[File, ...] = ()
    shares: dict[str, float] | None = None  # the odds by which a split routed it
    is_final: Callable[[Any], bool] = lambda ending: True  # a queue may go on after some endings
    caller: ActiveCall | None = field(default_factory=current_call.get)

    def __post_init__(self) -> None:
        if self.deps is None and self.case:
            self.deps = deepcopy(reading_of(self.case).get("deps"))  # so that no run sees what another did to it

    @property
    def instructions(self) -> str | None:
        """Those that stand in for the agent's."""
        return self.history[0].text if self.history and self.history[0].role == "system" else None


def new_job(
    task: str,
    *,
    run_id: str | None = None,
    user: str | None = None,
    tags: Tags | None = None,
    conversation: str | None = None,
    history: History | None = None,
    files: Files | None = None,
    **others: Any,
) -> Job:
    if not isinstance(task, str) or not task.strip():
        raise UsageError("The task must be text, and not empty.")
    if len(task) > LONGEST_TASK:
        raise UsageError(f"The task is longer than {LONGEST_TASK:,} characters.")
    if others.get("private") and not (conversation and user):
        raise UsageError("A private conversation needs a name and a user: give conversation and user too.")
    return Job(
        clean(task),
        new_id() if run_id is None else checked_id("run id", run_id),
        run_id is not None,
        label("user", user) or (caller.user if (caller := current_call.get()) else ""),
        tags_of(tags or ()),
        "" if conversation is None else checked_id("conversation's name", conversation),
        history=read_history(history),
        files=files_of(files),
        **others,
    )


def job_of(run_id: str, state: State) -> Job:
    """The job that a recorded run was given, but for the turns of its history, which the state holds."""
    start, task = state.first_start, state.transcript.task.text
    job = Job(task, run_id, True, start.user, start.tags, start.conversation, launch=start.launch, case=start.case)
    job.history = (Message("system", start.instructions),) if start.own_instructions else ()
    job.private = start.private
    return job


def new_id() -> str:
    return os.urandom(8).hex()


def checked_id(what: str, name: object) -> str:
    if not _ID.fullmatch(str(name)):
        raise UsageError(f"A {what} is 1 to 128 letters, digits or any of _ . : @ -, and {name!r} is not.")
    return str(name)


def tags_of(tags: Tags) -> tuple[str, ...]:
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
