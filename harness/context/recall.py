"""The sliding window: the latest turns, and older ones that share keywords with the current request."""

import re
from collections import Counter
from dataclasses import dataclass, field

from harness.context.trim import measure
from harness.context.turns import Turn, turns_of
from harness.state import State
from harness.variant import Variant
from harness_telemetry.events import Trimmed
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder

SEARCHED_CHARACTERS = 20_000  # of each message
SEARCHED_TURNS = 200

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
    _keywords: dict[Message, frozenset[str]] = field(default_factory=dict)

    def slide(self, keep: int) -> None:
        transcript = self.state.transcript
        known = transcript.shelf | transcript.context
        turns = turns_of((known[each] for each in sorted(known)), transcript.task)
        if len(turns) <= keep:
            return
        older, recent = turns[:-keep], turns[-keep:]
        recalled = self._recall(older[-SEARCHED_TURNS:], recent)
        wanted = {transcript.task, *(message for turn in recalled + recent for message in (turn.task, *turn.messages))}
        candidates = {message for turn in turns for message in (turn.task, *turn.messages)}
        leaving = [
            message for message in transcript.context.values() if message in candidates and message not in wanted
        ]
        coming = [
            message
            for message in transcript.shelf.values()
            if message in wanted and message.id not in transcript.context
        ]
        if leaving or coming:
            note = f"The window keeps the last {keep} turns, and {len(recalled)} of {len(older)} older ones by keyword."
            event = Trimmed(
                strategy="window", trigger="keep_turns", note=note, restored=tuple(each.id for each in coming)
            )
            measure(self.state, event, leaving, coming)
            self.recorder.record(event)

    def _recall(self, older: list[Turn], recent: list[Turn]) -> list[Turn]:
        """Rare words count for more, and one that every turn has counts for nothing."""
        request = self._keywords_of([self.state.transcript.task, *recent[-1].messages[:1]])
        shared = {turn: request & self._keywords_of(self._own_messages(turn)) for turn in older + recent}
        spread = Counter(word for words in shared.values() for word in words)
        scores = {turn: sum(1 / spread[w] for w in sorted(shared[turn]) if spread[w] < len(shared)) for turn in older}
        ranked = sorted((turn for turn in reversed(older) if scores[turn]), key=lambda turn: -scores[turn])
        return self._affordable(ranked[: self.variant.recall_turns], recent)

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
