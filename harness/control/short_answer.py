"""Grades a short answer as a person would, as far as rules can."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from harness.control.prose import NEGATION, after_second_thoughts, declared, is_denied, plain, sentences
from harness.control.quantities import Quantity, concluded, is_same, quantities

LONGEST_READ = 50_000  # characters, from the end of a reply

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
_SIGNED = r"\b(?:ab|[a-fo])-(?![\w-])"  # a blood type or a mark
_TOKEN = re.compile(
    rf"{_SIGNED}|[{_UNSPACED}]|\d+(?:\.\d+)*|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff]|'(?=[a-z]))+[+#]*|&"
)
_FORMULA = re.compile(r"[\w)] ?(?:[<>]=?|!=|\^) ?[\w(-]|[\w)](?:\+| \+ )[\w(]|√")
_OPERATOR = re.compile(r"[<>^√]|!=|[\w)](?:\+| \+ )[\w(]")
_LIST = re.compile(r"[\[({].*,.*[\])}]|-?[\d.]+(?:, ?-?[\d.]+)+")
_ITEM_BEFORE = re.compile(r"(?:\d|[\[({][^\])}]*), ?['\"]?$")
_ITEM_AFTER = re.compile(r"['\"]?, ?(?:-?\d|[^\[({]{0,80}[\])}])")
_AFTER_NO = "it|i|or|and|they|he|she|we|you|that|this|there|the|because"  # unlike "no doubt"
_POLAR = {"yes": True, "true": True, "no": False, "false": False}
_OR_BEFORE = re.compile(r"\w,? (?:or|and/or)(?: (?:maybe|perhaps|possibly|else|in|the|an?))* $")
_OR_AFTER = re.compile(r"[,.?( ]*\b(?:or|maybe|perhaps|possibly) ")
_DOUBT = re.compile(rf"{NEGATION} (?:know|sure|certain|say|tell|confirm) (?:if|whether)\b[^,.;]*$")


def is_right(reply: str, alternatives: Sequence[str], task: str = "") -> bool:
    reply = reply.rpartition("</think>")[2][-LONGEST_READ:]
    text, wanted = plain(reply), list(map(plain, alternatives))
    asked = plain(task[-LONGEST_READ:])
    for each in wanted:
        if text.rstrip(".") == each.rstrip("."):
            return True
        if number := _as_number(each):
            found = any(is_same(given, number) for given in concluded(text, asked, number))
            found = found or any(_says(text, day, wanted) for day in _as_date(each))
        elif (word := each.strip(".()")) in _POLAR:
            found = _polarity(text) is _POLAR[word]
        elif re.fullmatch("[a-z]", word):
            found = _letters(reply, text) == {word}
        else:
            found = _says(text, each, wanted)
        if found:
            return True
    return False


def _as_number(wanted: str) -> Quantity | None:
    """A leading zero marks a code."""
    number = next(quantities(wanted), None)
    is_whole = number and (number.start, number.end) == (0, len(wanted.rstrip(".")))
    return number if is_whole and not re.match(r"0\d", wanted) else None


def _as_date(wanted: str) -> list[str]:
    """A spreadsheet may save a date as its days since 1899."""
    if not re.fullmatch(r"[2-6]\d{4}", wanted):
        return []
    day = date(1899, 12, 30) + timedelta(int(wanted))
    return [plain(each) for each in (str(day), f"{day.day} {day:%B %Y}", f"{day:%B} {day.day}, {day.year}")]


def _polarity(text: str) -> bool | None:
    text = declared(text) or after_second_thoughts(text)
    found = re.finditer(rf"\b(?:yes|true|false|no(?! (?!(?:{_AFTER_NO})\b)\w))\b", text)
    said = [(_POLAR[each[0]] != is_denied(text, *each.span()), each) for each in found]
    if not said or re.match(r" ?(?:or|and|/) ?(?:yes|no|true|false)\b", text[said[0][1].end() :]):
        return None
    return None if _DOUBT.search(text[: said[0][1].start()]) else said[0][0]


def _letters(reply: str, text: str) -> set[str]:
    """Those that it chooses. Only case tells "A" from "a", and only what follows tells it from "A dog"."""
    if alone := re.fullmatch(r"\W*([a-z])(?![+#-])\W*", declared(text) or text):
        return {alone[1]}
    if opening := _opening_letter(declared(text)):
        return opening
    line = " ".join(sentences(re.split(r"(?i)answer(?: is|:)", reply)[-1])[: 1 if declared(text) else None])
    found = re.finditer(r"(?<![\w'’.-])(?![AI] (?!(?:or|and|is|because)\b)[a-z]|I['’])[A-Z](?![\w+#-])", line)
    return {each[0].lower() for each in found if not is_denied(line.lower(), *each.span())} or _opening_letter(text)


def _opening_letter(text: str) -> set[str]:
    """As in "b) paris" or "b (vitamin c)", unless what follows takes it back or offers another."""
    if not (found := re.match(r"\(?([a-z])(?:\)(?= )|(?= \(|,? because\b))", text)):
        return set()
    rest = text[found.end() :]
    is_doubted = re.search(rf"{NEGATION}|\b(?:or|maybe|perhaps|possibly|wrong|incorrect|answer)\b", rest)
    return set() if is_doubted or re.search(r"\b[a-z]\)", re.sub(r"\([^()]{2,}\)", "", rest)) else {found[1]}


def _says(text: str, wanted: str, alternatives: list[str]) -> bool:
    if len(sentences(wanted)) == 1 and not declared(wanted):
        text = declared(text) or text
    if not _words(wanted):  # only signs, such as an emoji
        return wanted in text
    spans = [span for each in alternatives for span in _places(text, each)]
    starts, ends = {start for start, _ in spans}, {end for _, end in spans}
    for start, end in _places(text, wanted):
        near = max(start - 80, 0)
        before, after = _OR_BEFORE.search(text, near, start), _OR_AFTER.match(text, end)
        is_hedged = (before and before.start() + 1 not in ends) or (after and after.end() not in starts)
        is_taken_back = re.match(r"\W+(?:wait, |actually, )?(?:no[,.]|i mean|sorry,|wait,)", text[end : end + 40])
        if not (is_hedged or is_taken_back or is_denied(text, start, end) or _DOUBT.search(text, near, start)):
            return True
    return False


def _places(text: str, wanted: str) -> Iterator[tuple[int, int]]:
    """Where its words stand whole and in order. A code is not found inside a longer one."""
    if _FORMULA.search(wanted):
        yield from _formula_places(text, wanted)
        return
    sought, words = [word for word, _, _ in _words(wanted)], _words(text)
    names = [word for word, _, _ in words]
    joined = r"[a-z0-9][-_./:]?" if re.search(r"\d", wanted) and "@" not in wanted else "[a-z0-9]"
    if re.search(r"\w@[\w-]+\.\w", wanted):
        joined = "[a-z0-9][-_.+]?"
    is_list, has_operator = _LIST.fullmatch(wanted), _OPERATOR.search(wanted)
    for place, name in enumerate(names):
        if sought and name == sought[0] and names[place : place + len(sought)] == sought:
            start, end = words[place][1], words[place + len(sought) - 1][2]
            if _OPERATOR.search(text, start, end) and not has_operator:
                continue
            if is_list and (_ITEM_BEFORE.search(text, max(start - 80, 0), start) or _ITEM_AFTER.match(text, end)):
                continue
            sides = text[max(start - 2, 0) : start], text[end : end + 2][::-1]
            if not (text[start].isascii() and any(re.search(f"{joined}$", side) for side in sides)):
                yield start, end


def _formula_places(text: str, wanted: str) -> Iterator[tuple[int, int]]:
    """Sign for sign, however it is spaced, and not as a part of a longer one."""
    signs = " ?".join(map(re.escape, re.sub(r"[\s$]", "", wanted.rstrip("."))))
    for found in re.finditer(rf"(?<![\w.^√/+-]){signs}(?![\w^√]|\.\d| ?[-+*/] ?(?:[\d(]|[a-z]\b))", text):
        if not re.search(r"[\w)] [-+*/] $", text[max(found.start() - 4, 0) : found.start()]):
            yield found.span()


def _words(text: str) -> list[tuple[str, int, int]]:
    """Each with its place. A number is one word, however it is written."""
    words, done = [], 0
    numbers = [each for each in quantities(text) if not re.match(r"0\d", text[each.start : each.end])]
    for number in [*numbers, None]:
        for found in _TOKEN.finditer(text, done, number.start if number else len(text)):
            words.append((found[0].removesuffix("'s").replace("'", "").replace("&", "and"), *found.span()))
        if number:
            words += [(each, number.start, number.end) for each in (str(number.value), number.unit) if each]
            done = number.end
    return _with_initials_joined(text, [each for each in words if not _is_article(text, *each)] or words)


def _with_initials_joined(text: str, words: list[tuple[str, int, int]]) -> list[tuple[str, int, int]]:
    joined: list[tuple[str, int, int]] = []
    last = ""
    for word, start, end in words:
        if re.fullmatch("[a-z] [a-z]", f"{last} {word}") and text[joined[-1][2] : start] == " ":
            joined[-1] = (joined[-1][0] + word, joined[-1][1], end)
        else:
            joined.append((word, start, end))
        last = word
    return joined


def _is_article(text: str, word: str, start: int, end: int) -> bool:
    """The "a" of "A-12", "vitamin A." and "U.S.A." is none."""
    if word != "a":
        return word in ("an", "the")
    is_initial = re.search(r"(?<![\w'])[a-z] $", text[max(start - 3, 0) : start])
    return bool(re.match(r" [^\W_]", text[end : end + 2])) and not is_initial
