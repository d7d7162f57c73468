"""The exact values that must not be recorded, and which environment variables hold one."""

import os
import re
from pathlib import Path

SHORTEST_SECRET = 8  # local servers take placeholders such as "x", which would match everywhere
FEW = 16  # up to this many, a search for each is faster than the index

_PIECE = 4
_STRIDE = SHORTEST_SECRET - _PIECE + 1

_ALWAYS_SECRET = re.compile(
    r"(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|SECRET_KEY_BASE"
    r"|(?:API|ACCESS|AUTH|SECRET|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|SUBSCRIPTION)_?(?:KEY|TOKEN))$"
)
_NEVER_SECRET = re.compile(
    r"(?:^|_)(?:(?:SORT|SORTING|ORDER|GROUP|JOIN|FOREIGN|UNIQUE|INDEX|LOOKUP|RANGE|ROW|SHARD|PARTITION|CACHE|OBJECT"
    r"|DEDUP|DEDUPE|IDEMPOTENCY|LOCK|ISSUE|PUBLIC|PUBLISHABLE)_KEY"
    r"|(?:PAGE|PAGINATION|NEXT|CONTINUATION|CURSOR|SYNC|RESUME|IDEMPOTENCY|BOS|EOS|PAD|UNK|SEP|MASK|STOP)_TOKEN)$"
)
_WORD = r"(?:[A-Za-z][a-z]{0,13}(?:[A-Z][a-z]{1,13}){0,3}\d?|[A-Z]{2,14}|\d{1,8})"
# Such as a column's name, an object's path or a mail address.
_PLAIN_WORDS = re.compile(rf"[A-Za-z][a-z]{{,11}}|[a-z]+(?:[A-Z][a-z]+)+|(?=.*[_.:/#]){_WORD}(?:[_.:/#@-]{_WORD})+")
# Such as PLATFORM, summer2026 or customer-id. Three full words that only hyphens join may well be a passphrase.
_PART = r"(?:(?:[A-Za-z][a-z]{0,13}|[A-Z]{2,12})\d{0,4}|\d{1,4})"
_LABEL = re.compile(
    rf"(?!(?i:.*(?:secret|passw|token|key)|[a-z]{{4,}}-[a-z]{{4,}}-[a-z]{{4}})){_PART}(?:-{_PART}){{,2}}"
)


def is_secret_variable(name: str, value: str) -> bool:
    """Where the name leaves doubt, as PRIMARY_KEY does, the value decides."""
    name = name.upper()
    if _NEVER_SECRET.search(name):
        return False
    if _ALWAYS_SECRET.search(name) or re.search(r"(?:^|_)TOKEN$|_PASS$|_PWD$", name):
        return not _is_file(value)
    return bool(re.search(r"(?:^|_)KEY$", name)) and not _is_file(value) and is_secret_key(name, value)


def is_secret_key(name: str, value: str) -> bool:
    """For a name that says "key", which may as well mean a column or a label."""
    is_certain = _ALWAYS_SECRET.search(name.upper().replace("-", "_").removesuffix("S"))
    return bool(is_certain) or not (_PLAIN_WORDS.fullmatch(value) or _LABEL.fullmatch(value))


def _is_file(value: str) -> bool:
    return Path(value).is_absolute() and os.access(value, os.F_OK)


class KnownSecrets:
    """A search takes time in proportion to the text, however many values there are.

    None is ever dropped, since it could still turn up. There is no lock, which a fork could inherit shut: each change
    is one atomic step.
    """

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # of the values that begin so
        self._pieces: set[str] = set()  # wherever a value stands, one of these is at a multiple of the stride

    def add(self, value: str) -> None:
        self._lengths.setdefault(value[:SHORTEST_SECRET], set()).add(len(value))
        self._pieces.update([value[at : at + _PIECE] for at in range(_STRIDE)])
        self._values.add(value)

    def within(self, text: str) -> list[str]:
        """The longest first, since one may hold another."""
        if len(self._values) <= FEW:
            return sorted(filter(text.__contains__, tuple(self._values)), key=len, reverse=True)
        pieces = self._pieces
        hits = [at for at in range(0, len(text), _STRIDE) if text[at : at + _PIECE] in pieces]
        found = {
            value
            for hit in hits
            for start in range(max(hit - _STRIDE + 1, 0), hit + 1)
            for length in tuple(self._lengths.get(text[start : start + SHORTEST_SECRET], ()))
            if (value := text[start : start + length]) in self._values
        }
        return sorted(found, key=len, reverse=True)
