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
from harness_telemetry.journal.terms import PAIR, words_in
from harness_telemetry.journal.words import MOST_WORDS
from harness_telemetry.redaction import clean

_UNITS = {"s sec second": 1, "m min minute": 60, "h hr hour": 3600, "d day": 86_400, "w wk week": 604_800}
_UNIT_SECONDS = {
    spelling: seconds
    for names, seconds in _UNITS.items()
    for name in names.split()
    for spelling in (name, name + "s" * (len(name) > 1))  # "ms" is no minute
}
_AMOUNT = rf"(\d{{1,12}}(?:\.\d+)?) ?({'|'.join(_UNIT_SECONDS)})(?![a-z]) ?"
_LATEST = 2**63 - 1  # the largest integer that a database holds


def parse_time(flag: str, value: str | None) -> int | None:
    """An age such as `24h` or `1 hour`, or an ISO date or time, as nanoseconds since the epoch."""
    if value is None:
        return None
    text = " ".join(value.split())
    try:
        if age := re.fullmatch(rf"((?:{_AMOUNT}){{1,5}})(?:ago)?", text.lower()):
            seconds = time.time() - sum(float(size) * _UNIT_SECONDS[unit] for size, unit in re.findall(_AMOUNT, age[1]))
        else:  # also a time as the viewer prints it
            seconds = datetime.fromisoformat(re.sub(" UTC$", "Z", text).replace(" UTC", "")).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"{flag} is {value!r}: give an age such as 30m, 24h or 7d, or a date as YYYY-MM-DD.") from None
    return min(max(int(seconds * 1e9), 0), _LATEST)


def words_to_find(text: str | None) -> set[str]:
    words = words_in(text or "")
    if sum(PAIR not in each for each in words) > MOST_WORDS or ((text or "").strip() and not words):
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
