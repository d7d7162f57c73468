"""Counts tokens: with the model's vocabulary when it is at hand, and by script until then."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from harness.state import State
from harness_telemetry.messages import Call, Message

MESSAGE_TOKENS = 4  # the role and its delimiters
CALL_TOKENS = 8
LONGEST_COUNTED = 200_000  # characters; longer text is counted from samples
SAMPLES = 20
PIECE = 2000  # tiktoken takes quadratic time on a long run of one character

# Roughly as byte-pair vocabularies split: short words whole, digits in threes, Chinese by the character.
_PIECES = re.compile(r" ?[A-Za-z]{1,9}|\d{1,3}| ?[!-/:-@\[-`{-~]{1,3}|\s{1,16}|[\u00c0-\u052f]{1,2}|.")


@dataclass(frozen=True)
class Counter:
    method: str
    _count: Callable[[str], int]

    def text(self, text: str) -> int:
        if len(text) <= PIECE:
            return self._count(text) if text else 0
        stride = PIECE if len(text) <= LONGEST_COUNTED else len(text) // SAMPLES
        pieces = [text[start : start + PIECE] for start in range(0, len(text), stride)]
        return round(sum(map(self._count, pieces)) * len(text) / sum(map(len, pieces)))

    def message(self, text: str, calls: Iterable[Call] = ()) -> int:
        return MESSAGE_TOKENS + self.text(text) + sum(CALL_TOKENS + self.text(c.name + c.arguments) for c in calls)

    def new_message(self, role: str, text: str, **fields: Any) -> Message:
        return Message(role, text, tokens=self.message(text, fields.get("calls", ())), **fields)

    def note(self, text: str, state: State, kind: str = "note") -> Message:
        """The harness's own words to the model. They travel as the user's, since providers take one system message."""
        return self.new_message("user", text, id=state.transcript.next_id, kind=kind)


ESTIMATE = Counter("estimate", lambda text: len(_PIECES.findall(text)))
