"""One run as one file, with the earlier runs that its context comes from."""

import re
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from harness.errors import UsageError
from harness.files import read_text
from harness.runtime.job import checked_id
from harness.state import State
from harness.state.suite_row import READING
from harness_telemetry.events import EVENTS, FORMAT, Event, HandedOff, Started
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.journal.transfer import add_runs
from harness_telemetry.redaction import guard_environment, redact_all
from harness_telemetry.vocabulary import RECEIVED

LARGEST_BUNDLE = 1_000_000_000  # characters


class _Header(Struct):
    traced_harness: int


class _Run(Struct):
    row: RunRow
    events: list[dict[str, Any]]


class _Bundle(_Header):
    runs: list[_Run]  # the oldest first


def export_run(journal: Journal, run: RunRow) -> str:
    guard_environment()
    runs, last_seq = [], None
    row: RunRow | None = replace(run, parent_run="") if run.variant == RECEIVED else run  # it has its own history
    while row:
        events = map(_impersonal_event, journal.events(row.run_id)[:last_seq])
        runs.append(_Run(_impersonal_row(row), [{"kind": each.KIND, **msgspec.to_builtins(each)} for each in events]))
        last_seq, row = row.parent_seq, journal.get(row.parent_run)
    return msgspec.json.encode(redact_all(msgspec.to_builtins(_Bundle(FORMAT, runs[::-1])))).decode() + "\n"


def import_run(journal: Journal, path: Path) -> str:
    """The id that the run has here. It is a new one if the journal already knows its own."""
    runs = _read(path)
    suffix = f"-{time.time_ns() // 10**6:x}" if any(journal.get(row.run_id) for row, _ in runs) else ""
    for row, _ in runs:
        row.run_id, row.parent_run = row.run_id + suffix, row.parent_run and row.parent_run + suffix
    add_runs(journal, runs)
    return row.run_id


def _read(path: Path) -> list[tuple[RunRow, list[Event]]]:
    text = read_text(path, LARGEST_BUNDLE)
    try:
        if (found := msgspec.json.decode(text, type=_Header).traced_harness) > FORMAT:
            raise UsageError(
                f"{path} has format {found}, and this version reads up to {FORMAT}: upgrade traced-harness."
            )
        runs = [
            (_impersonal_row(run.row), [_impersonal_event(msgspec.convert(e, EVENTS[e["kind"]])) for e in run.events])
            for run in msgspec.json.decode(text, type=_Bundle).runs
        ]
        _check(runs)
    except UsageError:
        raise
    except (ValueError, LookupError, RecursionError, OverflowError) as error:
        raise UsageError(f"{path} is damaged, or not from `harness export`: {error}.") from None
    return runs


def _check(runs: list[tuple[RunRow, list[Event]]]) -> None:
    ids = [checked_id("run id", row.run_id) for row, _ in runs]
    if not ids or len(set(ids)) < len(ids) or [row.parent_run for row, _ in runs] != ["", *ids[:-1]]:
        raise ValueError("its runs do not follow one another")
    for row, events in runs:
        if [each.seq for each in events] != list(range(1, len(events) + 1)):
            raise ValueError(f"events of run {row.run_id} are missing")
        overflows = any(type(value) is int and abs(value) >= 2**63 for value in astuple(row))
        if overflows or not re.fullmatch("[0-9a-f]{32}", row.trace_id):
            raise ValueError(f"the summary of run {row.run_id} is not valid")
    State.of(event for _, events in runs for event in events)


def impersonal(row: RunRow, events: list[Event]) -> tuple[RunRow, list[Event]]:
    return _impersonal_row(row), list(map(_impersonal_event, events))


def _impersonal_row(row: RunRow) -> RunRow:
    return replace(row, origin="import", user_id="", tags="", conversation="", owner="", heartbeat=0, queued=0)


def _impersonal_event(event: Event) -> Event:
    """Without whom it was for, and without the names of code, which a fork would otherwise import and run."""
    if isinstance(event, HandedOff) and event.start:
        return replace(event, start=_impersonal_start(event.start))
    return _impersonal_start(event) if isinstance(event, Started) else event


def _impersonal_start(event: Started) -> Started:
    case = {name: value for name, value in (event.case or {}).items() if name != "check"}
    if READING in case:
        case[READING] = {name: value for name, value in dict(case[READING]).items() if name != "folder"}
    return replace(event, user="", tags=(), conversation="", launch=None, case=case or None)
