"""Where in a run a search found its words."""

import re
from dataclasses import dataclass

from harness_telemetry.events import Started, ToolCalled
from harness_telemetry.journal import Journal, JournalError, RunRow
from harness_telemetry.journal.words import KINDS, LONGEST_TEXT, words_in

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
    pattern = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, sorted(unseen)))})(?![a-z0-9])", re.IGNORECASE)
    try:
        events = [each for each in journal.events(run.run_id) if each.KIND in KINDS]
    except JournalError:  # a damaged run is still listed
        return None
    for event in events:
        for message in event.messages:
            if found := pattern.search(message.text, 0, LONGEST_TEXT):
                start, end = max(found.start() - AROUND, 0), found.end() + AROUND
                before = "…" * bool(start) + message.text[start : found.start()]
                after = message.text[found.end() : end] + "…" * (end < len(message.text))
                if isinstance(event, ToolCalled):
                    return Excerpt(f"Result of {event.tool}", before, found[0], after)
                return Excerpt("Given" if isinstance(event, Started) else "Reply", before, found[0], after)
    return None
