"""A flipped task's words, and what each of its runs came to, read from the journal."""

from dataclasses import dataclass
from itertools import zip_longest

from harness.evals.report import Flip, Repeat
from harness_telemetry.events import Ended, Started
from harness_telemetry.journal import Journal, RunRow

LONGEST = 2000  # characters of a task, an answer or a cause

Pair = tuple[Repeat | None, Repeat | None]  # the baseline's, then the variant's


@dataclass(frozen=True)
class Reading:
    repeat: Repeat
    row: RunRow | None = None  # unless it was pruned, or is of a saved report from another journal
    task: str = ""
    answer: str = ""
    cause: str = ""


def pairs_of(flip: Flip) -> list[Pair]:
    return list(zip_longest(flip.under_baseline.repeats, flip.under_variant.repeats))


def read_pair(journal: Journal, pair: Pair) -> list[Reading | None]:
    return [read(journal, each) if each else None for each in pair]


def read(journal: Journal, repeat: Repeat) -> Reading:
    """A run's id is a digest of its setup, so only the trace tells it from a later run, or one of another journal."""
    row = journal.get(repeat.run_id)
    task, ending, is_meant = "", None, False
    for event in journal.events(repeat.run_id) if row else ():
        if isinstance(event, Started):
            is_meant = event.trace_id == repeat.trace_id
            task = task or next((each.text for each in event.messages if each.kind == "task"), "")
        elif isinstance(event, Ended) and is_meant:  # a later segment has graded it anew
            ending = event
    if not ending:
        return Reading(repeat)
    return Reading(repeat, row, _cut(task), _cut(ending.output or ""), _cut(ending.cause))


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}… ({len(text) - LONGEST:,} more characters)"
