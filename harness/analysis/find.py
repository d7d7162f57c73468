"""Finds the journal, and runs in it, from what a person typed."""

import os
import re
import time
from datetime import datetime
from pathlib import Path

from harness.analysis.stored_run import StoredRun
from harness.errors import UsageError
from harness_telemetry.events import Event
from harness_telemetry.journal import OFF, Journal, connect, locate
from harness_telemetry.journal.words import MOST_WORDS, words_in
from harness_telemetry.redaction import clean

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LATEST = 2**63 - 1  # the largest integer that a database holds


def parse_time(flag: str, value: str | None) -> int | None:
    """An age such as `24h`, or an ISO date or time, as nanoseconds since the epoch."""
    if value is None:
        return None
    try:
        if age := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", value.strip().lower()):
            seconds = time.time() - float(age[1]) * _UNIT_SECONDS[age[2]]
        else:
            seconds = datetime.fromisoformat(value.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"{flag} is {value!r}: give an age such as 30m, 24h or 7d, or a date as YYYY-MM-DD.") from None
    return min(max(int(seconds * 1e9), 0), _LATEST)


def words_to_find(text: str | None) -> set[str]:
    words = words_in(text or "")
    if len(words) > MOST_WORDS or ((text or "").strip() and not words):
        raise UsageError(f"A search takes from 1 to {MOST_WORDS} words, of letters or digits.")
    return words


def existing_journal(given: str | os.PathLike[str] | None = None) -> Journal | None:
    """Reading never creates a journal."""
    location = locate(os.fspath(given) if given else None)
    if location == OFF:
        raise UsageError("HARNESS_JOURNAL is 'off', so there are no runs to read.")
    return connect(location) if "://" in location or Path(location).exists() else None


def required_journal() -> Journal:
    journal = connect(locate())
    if not journal:
        raise UsageError("HARNESS_JOURNAL is 'off', and this command needs the journal.")
    return journal


def conversation_so_far(name: str | None) -> list[Event]:
    journal = existing_journal() if name else None
    return journal.lineage(last) if journal and name and (last := journal.last_in(clean(name))) else []


def find_run(name: str) -> StoredRun:
    if not (journal := existing_journal()):
        raise UsageError(f"There is no journal at {locate()}: run a task here first, or set HARNESS_HOME.")
    return StoredRun(journal, journal.find(clean(name)))
