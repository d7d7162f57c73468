"""The sliding window: the latest turns, and older ones that share keywords with the current request."""

import heapq
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain

from harness.context.trim import measure
from harness.context.turns import Turn, turns_of
from harness.state import State
from harness.state.transcript import DIGESTS, Transcript
from harness.variant import Variant
from harness_telemetry.events import Trimmed
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder

SEARCHED_CHARACTERS = 20_000  # of each message
SEARCHED_TURNS = 200
SPARE_TURNS = 30

_WORDS = re.compile(r"([\u3040-\u30ff\u3400-\u9fff]+)|([^\W_\u3040-\u30ff\u3400-\u9fff]{3,})")
_COMMON = frozenset(
    "the and for are was were with that this from what which who how not you your has have had can will all any "  # noqa: SIM905
    "its into then than them they please 什么 我们 你们 一个 这个 那个 可以 怎么 请问 是什".split()
)


def keywords(text: str) -> frozenset[str]:
    """Words of three letters or more. Chinese and Japanese have no spaces, so they count by pairs of characters."""
    found: set[str] = set()
    for unspaced, word in _WORDS.findall(text[:SEARCHED_CHARACTERS].lower()):
        found.update([word] if word else (unspaced[start : start + 2] for start in range(len(unspaced) - 1)))
    return frozenset(found - _COMMON)


@dataclass(slots=True)
class SlidingWindow:
    state: State
    variant: Variant
    recorder: Recorder
    # Kept from step to step, so that a late one does not sort the past into turns again.
    _turns: list[Turn] = field(default_factory=list)
    _shown: dict[int, Message] = field(default_factory=dict)  # the context as the last slide left it
    _turn_keywords: dict[Turn, frozenset[str]] = field(default_factory=dict)
    _keywords: dict[Message, frozenset[str]] = field(default_factory=dict)

    def slide(self, keep: int) -> None:
        self._update_turns(keep + SEARCHED_TURNS)
        if len(self._turns) > keep:
            self._move(self._turns[:-keep], self._turns[-keep:])
        self._shown = dict(self.state.transcript.context)

    def _update_turns(self, most: int) -> None:
        transcript, turns = self.state.transcript, self._turns
        shown, known = list(transcript.context.values()), len(self._shown)
        if turns and turns[-1].task.id == transcript.task.id and shown[:known] == list(self._shown.values()):
            turns += turns_of([*turns.pop().messages, *shown[known:]], transcript.task)
        else:
            messages, is_enough = _latest(transcript, transcript.context, most)
            if not is_enough:
                transcript.complete()
                messages, _ = _latest(transcript, transcript.context, most)
            turns = turns_of(messages, transcript.task)
        self._turns = turns[-most:]

    def _move(self, older: list[Turn], recent: list[Turn]) -> None:
        context, recalled = self.state.transcript.context, self._recall(older, recent)
        messages = (message for turn in recalled + recent for message in (turn.task, *turn.messages))
        wanted = {message.id: message for message in (self.state.transcript.task, *messages)}
        leaving = [each for each in context.values() if each.kind not in DIGESTS and each.id not in wanted]
        coming = sorted(wanted.keys() - context.keys())
        if leaving or coming:
            note = f"The window keeps the last {len(recent)} turns, and {len(recalled)} of {len(older)} older ones"
            event = Trimmed(strategy="window", trigger="keep_turns", note=f"{note} by keyword.", restored=tuple(coming))
            measure(self.state, event, leaving, [wanted[each] for each in coming])
            self.recorder.record(event)

    def _recall(self, older: list[Turn], recent: list[Turn]) -> list[Turn]:
        """Rare words count for more, and one that every turn has counts for nothing."""
        request = self._keywords_of([self.state.transcript.task, *recent[-1].messages[:1]])
        known = self._turn_keywords
        self._turn_keywords = {
            turn: known[turn] if turn in known else self._keywords_of(self._own_messages(turn))
            for turn in older + recent
        }
        shared = list(map(request.intersection, self._turn_keywords.values()))
        spread = Counter(chain.from_iterable(shared))
        scores = {words: sum(1 / spread[w] for w in sorted(words) if spread[w] < len(shared)) for words in set(shared)}
        found = {turn: scores[words] for turn, words in zip(older, shared, strict=False) if scores[words]}
        return self._affordable(heapq.nlargest(self.variant.recall_turns, reversed(found), found.__getitem__), recent)

    def _affordable(self, ranked: list[Turn], recent: list[Turn]) -> list[Turn]:
        """Recall must not be what makes the context need a reduction."""
        transcript, chosen = self.state.transcript, []
        shown = sum(message.tokens for message in transcript.context.values() if message.kind != "summary")
        tokens = transcript.tokens - shown + transcript.task.tokens + sum(turn.tokens for turn in recent)
        for turn in ranked:
            more = sum(message.tokens for message in self._own_messages(turn))
            if self.state.window.fill(tokens + more) < (self.variant.reduce_at or 1):
                chosen.append(turn)
                tokens += more
        return chosen

    def _own_messages(self, turn: Turn) -> list[Message]:
        return turn.messages if turn.task.id == self.state.transcript.task.id else [turn.task, *turn.messages]

    def _keywords_of(self, messages: list[Message]) -> frozenset[str]:
        for message in messages:
            if message not in self._keywords:
                text = " ".join([message.text, *(call.arguments for call in message.calls)])
                self._keywords[message] = frozenset() if message.kind in ("note", "reminder") else keywords(text)
        return frozenset[str]().union(*map(self._keywords.__getitem__, messages))


def end_of_shelf(state: State) -> list[int]:
    """The ids of the shelved messages that recall may search, with some to spare for turns that get summarised."""
    transcript, needed = state.transcript, SEARCHED_TURNS + ((state.start.policy or {}).get("keep_turns") or 0)
    if not _latest(transcript, {}, needed)[1]:
        transcript.complete()
    return [each.id for each in _latest(transcript, {}, needed + SPARE_TURNS)[0] if each.id in transcript.shelf]


def _latest(transcript: Transcript, shown: dict[int, Message], turns: int) -> tuple[list[Message], bool]:
    """Shelved and shown messages, in order, for at least that many whole turns. False if a checkpoint lacks some."""
    shelf, task, floor = transcript.shelf, transcript.task, transcript.shelf_floor
    found: list[Message] = []
    last, is_unanswered = 0, False
    for number in heapq.merge(reversed(transcript.shelved), reversed(shown), reverse=True):
        if number <= floor:
            break
        if number == last:  # a ledger stands in a shelved reply's place
            continue
        found.append(message := shown.get(last := number) or shelf[number])
        is_task = message.kind == "task"
        turns -= message.role == "assistant" or (is_task and is_unanswered and number != task.id)
        is_unanswered = is_task or (is_unanswered and message.role != "assistant")
        if turns <= 0 and (is_task or (message.role == "assistant" and number > task.id)):
            return found[::-1], True
    return found[::-1], not floor
