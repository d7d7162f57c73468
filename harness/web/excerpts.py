"""Where in a run a search found its words."""

import re
from dataclasses import dataclass

from harness_telemetry.events import Started, ToolCalled
from harness_telemetry.journal import Journal, JournalError, RunRow
from harness_telemetry.journal.terms import JOINER, PAIR, readings, words_in
from harness_telemetry.journal.words import KINDS

AROUND = 70
SHOWN_OF_TASK = 150
MOST_STEPS = 50  # a page of longer runs would take seconds to read


@dataclass(frozen=True)
class Excerpt:
    place: str
    before: str
    word: str
    after: str


def excerpt(journal: Journal, run: RunRow, words: set[str]) -> Excerpt | None:
    """Of a word that the list does not show already, in the start of the task."""
    unseen = words - words_in(run.task[:SHOWN_OF_TASK])
    if not unseen or run.steps > MOST_STEPS:
        return None
    pattern = _pattern(unseen)
    try:
        events = [each for each in journal.events(run.run_id) if each.KIND in KINDS]
    except JournalError:  # a damaged run is still listed
        return None
    for event in events:
        for text in (reading for message in event.messages for reading in readings(message.text)):
            if found := pattern.search(text):
                start, end = max(found.start() - AROUND, 0), found.end() + AROUND
                before = "…" * bool(start) + text[start : found.start()]
                after = text[found.end() : end] + "…" * (end < len(text))
                if isinstance(event, ToolCalled):
                    return Excerpt(f"Result of {event.tool}", before, found[0], after)
                return Excerpt("Given" if isinstance(event, Started) else "Reply", before, found[0], after)
    return None


def _pattern(terms: set[str]) -> re.Pattern[str]:
    """The half of a pair is not what was asked for, where it stands alone."""
    halves = {half for each in terms if PAIR in each for half in each.split(PAIR)}
    wanted = "|".join(f"{JOINER}?".join(map(re.escape, each.split(PAIR))) for each in sorted(terms - halves))
    edge = "(?:(?<![a-z0-9])|(?![a-z0-9]))"  # not inside a word
    return re.compile(f"{edge}(?:{wanted}){edge}", re.IGNORECASE)
