"""Splits a text into the terms that a search compares.

Beside the words, each pair that stands together without a space is a term. So 12.50 does not find "50 for 12", and
東京 does not find 京都の東.
"""

import json
import re
import unicodedata
from itertools import pairwise

LONGEST_TEXT = 50_000  # characters of each task, reply and result
PAIR = "·"  # between the halves of a pair. It is no letter to us, and no separator to the database.
JOINER = r"(?:[._:/@-]|(?<=\d),(?=\d))"

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Korean has none before a word's particles.
_UNSPACED = "\u0e01-\u0eff\u1000-\u1049\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # accents and Indic vowel signs, which `\w` takes for no letters
_LETTERS = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTERS}{{1,64}}")
_COMPOUND = re.compile(rf"[{_UNSPACED}]+|{_LETTERS}+(?:{JOINER}{_LETTERS}+)*")
_OTHER_WIDTH = re.compile("[\uff00-\uffef]+")
# The dot that İ keeps in lower case, and the vowel points that Hebrew and Arabic mostly leave out.
_OPTIONAL = re.compile("(?<=i)\u0307|[\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f]")
_ESCAPES = re.compile(r"(?:\\[nrt\\]|\\u[0-9a-fA-F]{4})+")


def words_in(text: str) -> set[str]:
    if not (text := text[:LONGEST_TEXT].casefold()).isascii():
        text = _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFC", _OPTIONAL.sub("", text))
    terms = set()
    for compound in set(_COMPOUND.findall(text)):
        if compound.isascii() and compound.isalnum() and len(compound) <= 64:
            terms.add(compound)
        else:
            words = _WORD.findall(compound)
            terms.update(words, map(PAIR.join, pairwise(words)))
    return terms


def readings(text: str) -> list[str]:
    r"""As it stands and, since a result is often JSON, with the \n or \u00fc that would hide a word undone."""
    text = text[:LONGEST_TEXT]
    plain = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text) if "\\" in text else text
    return [text] if plain == text else [text, plain]
