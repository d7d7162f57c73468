"""One run as a turn of a chat. It reads none of the earlier turns, so it costs the same however late it comes."""

from collections import Counter
from typing import TypeVar

from harness.web.detail import blocks
from harness_telemetry.events import Checked, Decided, Ended, Event, HandedOff, Started, ToolCalled
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.journal.turns import events_of
from harness_telemetry.vocabulary import Outcome

Kind = TypeVar("Kind", bound=Event)

_WHOLE = (Started.KIND, Ended.KIND)
_BARE = (ToolCalled.KIND, HandedOff.KIND, Decided.KIND, Checked.KIND)


class Turn:
    def __init__(self, journal: Journal, row: RunRow) -> None:
        self.row, self._events = row, events_of(journal, row.run_id, _WHOLE, _BARE)
        starts, endings = self._all(Started), self._all(Ended)
        self.start = next((each for each in starts if each.has_task), None)
        self.task = next(each for each in self.start.messages if each.kind == "task") if self.start else None
        self.resumptions = [each for each in starts if each.resumed]
        self.ended = endings[-1] if endings and row.outcome else None
        handoffs = self._all(HandedOff)
        self.speaker = handoffs[-1].target if handoffs else row.agent
        self.handoffs = [each for each in handoffs if each.cause == "call"]
        self.tools = Counter(each.tool for each in self._all(ToolCalled))
        self.decisions = list({each.result_id: each for each in self._all(Decided)}.values())
        self.scores = list({each.check: each for each in self._all(Checked) if each.is_score}.values())

    @property
    def cause(self) -> str:
        """Why it has not succeeded. A paused run's row still has the words with which it paused."""
        if not self.row.outcome:
            return "The run is under way." if self.row.alive else "Its process stopped before the run ended."
        if self.row.outcome == Outcome.PAUSED and self.ended and any(e.seq > self.ended.seq for e in self.decisions):
            undecided = ", ".join(dict.fromkeys(each.tool for each in self.decisions if each.status == "requested"))
            return f"The run waits for approval of {undecided}." if undecided else "The run waits to be resumed."
        return self.row.cause

    @staticmethod
    def block_of(event: Event, text: str) -> int:
        """The number under which the event's page gives that text whole."""
        return next(number for number, each in enumerate(blocks(event, None), 1) if each.text.startswith(text))

    def _all(self, kind: type[Kind]) -> list[Kind]:
        return [each for each in self._events if isinstance(each, kind)]
