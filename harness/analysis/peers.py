"""A bounded sample of an agent's good runs, to compare one bad run with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from harness.analysis.shapes import Shape, shape_of
from harness.analysis.stored_run import StoredRun
from harness.state.progress import canonical
from harness_telemetry.events import HandedOff, ModelCalled, Started, ToolCalled
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.peers import runs_after, runs_before
from harness_telemetry.messages import Call

LOOKED_BACK = 10_000  # runs
SAMPLE = 250
OF_THE_SAME_TASK = 20
MOST_CHARACTERS = 20_000_000  # of the sample's messages
ONSET_SIGMAS = 3.5  # high, because the onset is the best of all places

CallKey = tuple[str, str]  # a tool and its arguments


@dataclass(frozen=True)
class Exchange:
    """A call that reached a tool, with its result."""

    run: RunRow
    key: CallKey
    event: ToolCalled

    @property
    def text(self) -> str:
        return self.event.messages[0].text

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.text)


class Record:
    """What a comparison reads of one run. Only the run's own events count, not those that it continues."""

    def __init__(self, run: StoredRun) -> None:
        self.row, self.events, self.start = run.row, run.events, run.start
        self.answer = " ".join(((run.ended and run.ended.output) or "").split())
        self.chats = [each for each in run.events if isinstance(each, ModelCalled) and each.purpose == "act"]
        self.replies = [each for each in self.chats if each.status == "ok"]
        starts = (each for each in run.events if isinstance(each, Started) and each.has_task)
        # A task that follows others means something else in each conversation.
        self.task = "" if run.row.parent_run else next((each.messages[0].text for each in starts), "")

    @cached_property
    def exchanges(self) -> list[Exchange]:
        replies = (each.messages[0] for each in self.replies)
        calls = {number: call for reply in replies for number, call in enumerate(reply.calls, reply.id + 1)}
        starts = [self.start, *(each.start for each in self.events if isinstance(each, HandedOff) and each.start)]
        specs = (spec for start in starts for spec in start.tools if not spec.handoff)
        own = {name for spec in specs for name in (spec.name, spec.fallback)}
        return [
            Exchange(self.row, canonical(Call("", each.tool, calls[each.result_id].arguments)), each)
            for each in self.events
            if isinstance(each, ToolCalled) and each.attempts and each.tool in own and each.result_id in calls
        ]


class Peers:
    def __init__(self, run: StoredRun) -> None:
        own, characters = Record(run), 0
        self.runs: list[Record] = []
        self.of_the_task: list[Record] = []
        self.by_tool: dict[str, list[Exchange]] = {}
        self.by_call: dict[CallKey, list[Exchange]] = {}
        for row in _sample(run):
            peer = Record(StoredRun(run.journal, row))
            is_same_task = bool(own.task) and peer.task == own.task
            if not (is_same_task and run.failed_score and peer.answer == own.answer):  # as wrong, only not scored
                self._add(peer, is_same_task)
            characters += sum(len(message.text) for each in peer.events for message in each.messages)
            if characters > MOST_CHARACTERS:
                break

    def _add(self, peer: Record, is_same_task: bool) -> None:
        self.runs.append(peer)
        self.of_the_task += [peer] if is_same_task else []
        for each in peer.exchanges:
            if each.event.status in ("ok", "refused") and each.text:
                self.by_call.setdefault(each.key, []).append(each)
            if each.event.status == "ok":
                self.by_tool.setdefault(each.event.tool, []).append(each)


def _sample(run: StoredRun) -> list[RunRow]:
    """Those of the same task first. Later runs stand in only where there is no good one before."""
    before = runs_before(run.journal, run.row, LOOKED_BACK)
    onset = _incident_length([not each.is_good for each in before])
    good = [each for each in before[onset:] if each.is_good]
    good = good or [each for each in runs_after(run.journal, run.row, SAMPLE) if each.is_good]
    same = [each for each in good if each.has_same_task][:OF_THE_SAME_TASK]
    return run.journal.get_all(list(dict.fromkeys(each.run_id for each in same + good[:SAMPLE]))[:SAMPLE])


def _incident_length(is_bad: Sequence[bool]) -> int:
    """How many of the nearest runs failed clearly more often than those before them. Even their successes are odd."""
    total, best, length = len(is_bad), ONSET_SIGMAS, 0
    rate = sum(is_bad) / max(total, 1)
    for count, bad in enumerate(accumulate(is_bad[:-1]), 1) if 0 < rate < 1 else ():
        sigmas = (bad - count * rate) / math.sqrt(rate * (1 - rate) * count * (1 - count / total))
        if sigmas > best:
            best, length = sigmas, count
    return length
