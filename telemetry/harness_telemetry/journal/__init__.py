"""The journal holds every run whole. Resume, replay, the viewer and the exporter are all just its readers."""

import atexit
import logging
import os
import threading
from functools import cache
from pathlib import Path

from harness_telemetry.journal.database import Database
from harness_telemetry.journal.errors import JournalError, RunTaken
from harness_telemetry.journal.filters import RunFilter
from harness_telemetry.journal.rows import RunRow
from harness_telemetry.journal.sqlite import SQLite
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.writer import RunLog
from harness_telemetry.redaction import redact

__all__ = ["Journal", "JournalError", "RunFilter", "RunLog", "RunRow", "RunTaken", "connect", "home", "locate"]

OFF = "off"
FLUSH_SECONDS = 3
_POSTGRES = ("postgresql://", "postgres://")

_journals: dict[tuple[int, str], Journal] = {}
_lock = threading.Lock()


def home() -> Path:
    return Path(os.environ.get("HARNESS_HOME") or ".harness").expanduser().absolute()


def locate(location: str | None = None) -> str:
    """Settle where the journal is, so that a later change of directory does not move it."""
    location = location or os.environ.get("HARNESS_JOURNAL", "").strip()
    if location.lower() == OFF:
        return OFF
    if location.startswith(_POSTGRES):
        return location
    if "://" in location:
        raise JournalError(f"The journal {redact(location)} is not a file's path, a postgresql:// URL or 'off'.")
    return str((Path(location).expanduser() if location else home() / "journal.db").resolve())


def connect(location: str) -> Journal | None:
    """This process's one journal for a settled location."""
    if location == OFF:
        return None
    key = (os.getpid(), location)
    with _lock:
        if key not in _journals:
            _journals[key] = Journal(_postgres(location) if location.startswith(_POSTGRES) else SQLite(Path(location)))
        return _journals[key]


def _postgres(url: str) -> Database:
    try:
        from harness_telemetry.journal.postgres import Postgres
    except ModuleNotFoundError as error:
        raise JournalError("A PostgreSQL journal needs an extra: pip install 'traced-harness[postgres]'.") from error
    database = Postgres(url)
    atexit.register(database.close)
    atexit.register(flush_all)  # again, since exit hooks run newest first
    return database


@atexit.register
def flush_all() -> None:
    for (pid, _), journal in list(_journals.items()):
        if pid == os.getpid() and not journal.flush(FLUSH_SECONDS):
            _warn_of_unsaved(journal.database.name)


@cache
def _warn_of_unsaved(name: str) -> None:
    logging.getLogger("harness").warning(
        "harness: the journal %s is locked or silent, so the latest events are lost if this process exits now.", name
    )


def _unlock() -> None:
    global _lock
    _lock = threading.Lock()  # the thread that held it is not in the child


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)
