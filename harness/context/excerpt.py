"""Cuts a result down to what matters most in it. JSON stays JSON."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.context.salience import standouts

LONGEST_PIECE = 300  # characters
MOST_FIELDS = 24  # an object with more is a table, whose rows can be left out
GAP = "[…]"

_SENTENCE = re.compile(
    rf"(?s).{{1,{LONGEST_PIECE}}}?(?:[.!?] |[。！？]|\Z)|.{{1,{LONGEST_PIECE}}}(?:\s|,)|.{{1,{LONGEST_PIECE}}}"
)


@dataclass
class Excerpter:
    """Sizes are in characters. The ends of a text fill `usual`, and what stands out may go on to `most`."""

    task: str
    seen: str = ""  # earlier excerpts of the same result, which this one does not repeat
    has_standouts: bool = False
    lost_standouts: bool = False
    most_fields: int = MOST_FIELDS

    def of(self, text: str, usual: float, most: float) -> Any:
        """Text, or the data of a JSON text."""
        try:
            if text.lstrip().startswith(("{", "[")):
                data = json.loads(text)
                for fields in (MOST_FIELDS, 0):  # if the names alone are too many, every object is a table
                    self.most_fields = fields
                    if len(dumped(value := self._value(data, usual, most))) <= most:
                        return value
        except (ValueError, RecursionError):
            pass
        return self._text(text, usual, most)

    def _value(self, value: Any, usual: float, most: float) -> Any:
        if len(dumped(value)) <= usual:
            return value
        if isinstance(value, str):
            return self._text(value, usual * 0.9, most * 0.9)  # its escapes take room too
        if isinstance(value, dict) and len(value) <= self.most_fields:
            return self._fields(value, usual, most)
        if isinstance(value, dict):
            rows = list(value.items())
            shown = self._rows(list(value.values()), [dumped(dict([row])) for row in rows], usual, most)
            kept = {rows[place][0]: each for place, each in shown.items()}
            return kept | ({GAP: f"{len(rows) - len(kept):,} more"} if len(kept) < len(rows) else {})
        if not isinstance(value, list) or not value:
            return value
        items = list(self._rows(value, [f"{dumped(each)}, " for each in value], usual, most).values())
        return items + ([f"{GAP} {len(value) - len(items):,} more"] if len(items) < len(value) else [])

    def _rows(self, values: list[Any], texts: list[str], usual: float, most: float) -> dict[int, Any]:
        """By their places. One that is too large to fit whole is cut in turn, since it may hold all of the data."""
        large = {place for place, text in enumerate(texts) if len(text) > most - usual / 5}
        share = 0.5 if large else 1
        kept = {place: values[place] for place in self._choose(texts, usual * share, most * share)}
        if large or not kept:
            among = large or set(range(len(texts)))
            ranked = standouts(texts, self.task) if len(among) > 1 else []
            best = next((place for place in ranked if place in among), min(among))
            spent = 30 + sum(len(texts[place]) for place in (*kept, best)) - len(dumped(values[best]))
            room = most - spent
            cut = self._value(values[best], min(max(usual - spent, usual / 4), room), room) if room > 20 else None
            if cut is not None and len(dumped(cut)) <= room:
                kept[best] = cut
            self.lost_standouts |= len(among) > 1 or best not in kept
        return dict(sorted(kept.items()))

    def _fields(self, record: dict[str, Any], usual: float, most: float) -> dict[str, Any]:
        """Short fields stay whole, and the long ones share what is left."""
        kept, spent = {}, len(dumped(dict.fromkeys(record, 0)))
        for done, name in enumerate(sorted(record, key=lambda each: len(dumped(record[each])))):
            left = len(record) - done
            kept[name] = self._value(record[name], (usual - spent) / left, (most - spent) / left)
            spent += len(dumped(kept[name]))
        return {name: kept[name] for name in record}

    def _text(self, text: str, usual: float, most: float) -> str:
        pieces: list[str] = []
        for line in text.splitlines(keepends=True):
            pieces += _SENTENCE.findall(line) if len(line) > LONGEST_PIECE else [line]
        parts, following = [], 0
        for place in self._choose(pieces, usual, most):
            parts += [f"{GAP}\n"] * (place > following) + [pieces[place]]
            following = place + 1
        shown = "".join(parts) or text[: max(int(usual) - len(GAP), 0)]
        return shown + GAP * (following < len(pieces))

    def _choose(self, pieces: Sequence[str], usual: float, most: float) -> list[int]:
        kept: set[int] = set()
        spent = 20.0  # for the mark of what is left out

        def take(place: int, limit: float, gap: int = 0) -> bool:
            nonlocal spent
            if place in kept or (self.seen and place and pieces[place].strip(", \n") in self.seen):
                return True
            if fits := spent + len(pieces[place]) + gap <= limit:
                kept.add(place)
                spent += len(pieces[place]) + gap
            return fits

        best, gap = standouts(pieces, self.task), len(GAP) + 1
        take(0, usual / 4)  # a heading, which gives the rest its sense
        taken = [place for place in best if take(place, most - usual / 5, gap)]
        self.has_standouts |= bool(taken)
        self.lost_standouts |= len(taken) < len(best)
        limit = min(max(usual, spent + usual / 5), most) if taken and not self.seen else most
        for place in taken[:3]:  # a record may run over several lines
            for neighbour in (place + 1, place - 1):
                if 0 <= neighbour < len(pieces):
                    take(neighbour, limit)
        for_the_tail = spent + (limit - spent) / 5  # totals and errors tend to come last
        all(take(place, for_the_tail) for place in reversed(range(len(pieces))))
        all(take(place, limit) for place in range(len(pieces)))
        return sorted(kept)


def dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def with_notice(excerpt: Any, notice: str) -> str:
    if isinstance(excerpt, dict):
        return dumped(excerpt | {"_notice": notice})
    return dumped([*excerpt, notice]) if isinstance(excerpt, list) else f"{excerpt}\n{notice}"
