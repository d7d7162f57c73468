"""Reads a judge's verdict from its reply, in the forms that models give one."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

LONGEST_REPLY = 50_000
MOST_OBJECTS = 50  # of JSON, in one reply
ECHO = 16  # characters after a verdict that show a reply to be a copy of the material

_YES, _NO = "pass(?:ed|es)?|correct|yes|true", "fail(?:ed|s)?|incorrect|not correct|wrong|no|false"
_ALONE = r"(?=[*_`\"' \t]{0,6}(?:[.,;:!()\]}<—–]|- |$))"
_DECIDED = r"\b(?![*_`\"' ]{0,4}(?:\?|[/|]|or\b))"
_WORD = rf"(?P<word>(?:pass|fail)(?:ed)?{_DECIDED}|(?:{_YES}|{_NO}){_ALONE})"
_GAP = r"[*_`\"'\[\s]{0,8}"
_SENTENCE = r"(?:^|(?<=[.!] ))[^\w\n]{0,6}"
_SUBJECT = r"(?:(?:the|this) (?:\w+(?:'s)? )?(?:answer|response|reply|solution)|it|this|that)"
_SCORE = r"(?P<score>\d{1,3}(?:\.\d{1,6})?)(?: ?(?:/|out of) ?(?P<most>[1-9]\d{0,2}))?(?![\d%]|\.\d)"
_LABEL = r"(?:result|grade|judge?ment|decision|assessment|evaluation|pass(?:ed)?|correct)"

# The plainest form that a reply uses decides, so that "yes" to one point of a rubric does not overrule a verdict.
STATED, MARKED, IMPLIED = range(3)
_FORMS = [
    (rank, re.compile(pattern, re.IGNORECASE | re.MULTILINE))
    for rank, pattern in (
        (STATED, rf"\bverdict{_GAP}(?:[:=>-]|is\b:?){_GAP}{_WORD}"),
        (MARKED, rf"\b{_LABEL}{_GAP}[:=]{_GAP}{_WORD}"),
        (MARKED, rf"\b(?P<word>(?-i:PASS|FAIL|(?:IN)?CORRECT{_ALONE})(?-i:ED|E?S)?){_DECIDED}"),
        (IMPLIED, rf"\bscore{_GAP}[:=]{_GAP}{_SCORE}"),
        (IMPLIED, rf"{_SENTENCE}(?P<said>(?P<word>{_YES}|{_NO})){_ALONE}"),
        (IMPLIED, rf"{_SENTENCE}(?:(?:yes|no|so),? )?{_SUBJECT} (?P<said>(?:is )?(?P<word>{_YES}|{_NO})){_ALONE}"),
    )
]
_SCALE = re.compile(r"\b(?:scale|max(?:imum)?|range|of (?:a possible )?\d)|[(\[]\d+ ?(?:[-–]|to) ?\d", re.I)
_UNIT_SCALE = re.compile(r"\b0(?:\.0)? ?(?:[-–]|to) ?1(?:\.0)?(?!\.?\d)")
_MOST = ("max", "maximum", "max_score", "maxscore", "out_of", "scale")
_CONDITIONAL = re.compile(
    r"\b(?:to|never|hardly)[ *_]+$|(?:\b(?:not|cannot|n?or|neither|if|whether|unless|may|might)\b|n't|/$)[^.,:;!\n]*$",
    re.I,
)
_DOUBT = re.compile(r"\b(?:can(?:not|'t)|unable|unsure|not sure|unclear|hard to|maybe|partly|partially)\b", re.I)
_KEYS = ("pass", "passed", "passes", "verdict", "correct", "is_correct", "grade", "result", "judgment", "judgement")


class Ruling(NamedTuple):
    passed: bool
    value: float | None = None


class _Found(NamedTuple):
    rank: int
    start: int
    end: int
    ruling: Ruling | None  # None where it speaks of a verdict and gives no clear one


def holds_verdict(material: str) -> bool:
    return any(each.rank < IMPLIED for each in _verdicts(material))


def read_ruling(reply: str, material: str = "", seal: str = "") -> Ruling | None:
    """None unless the reply has one clear verdict of its own. `material` is what was judged, and lacks `seal`."""
    if len(reply := reply.strip()) > LONGEST_REPLY:
        return None
    sealed = re.findall(rf"{seal}\W{{1,6}}(pass|fail){_DECIDED}", reply, re.IGNORECASE) if seal else []
    if len(words := {each.lower() for each in sealed}) == 1:
        return Ruling("pass" in words)
    found, letters = list(_verdicts(reply)), _letters(material)
    quoted = {each for each in found if _may_be_quoted(reply, each, material, letters)}
    own = [each for each in found if each not in quoted]
    own = own or [each for each in found if _opens_unaided(reply, each, letters)]
    rank = min((each.rank for each in own), default=IMPLIED)
    rulings = [each.ruling for each in own if each.rank == rank]
    if len({each and each.passed for each in rulings}) != 1 or not (ruling := rulings[-1]):
        return None
    is_opposed = ruling.passed and any(each.ruling and not each.ruling.passed for each in quoted)
    return None if rank == IMPLIED and (is_opposed or _DOUBT.search(reply)) else ruling


def _may_be_quoted(reply: str, found: _Found, material: str, letters: str) -> bool:
    said = reply[found.start : found.end]
    is_in_quotes = reply[: found.start].endswith(tuple("\"'`“‘"))
    # "PASS" is no quotation of "to pass an exam", but a phrase or an object is one however it is spelt.
    if said.isalpha() and not is_in_quotes:
        return bool(re.search(rf"\b{said}\b", material))
    return _letters(said) in letters


def _opens_unaided(reply: str, found: _Found, letters: str) -> bool:
    """A judge may say "Yes" of an answer that says "Yes". It then begins with that, and goes on in its own words."""
    said, rest = _letters(reply[found.start : found.end]), reply[found.end :]
    if _letters(reply[: found.start]) not in ("", "json"):
        return False
    if not _letters(rest):
        return True
    is_word = said.isalpha() and reply[found.start : found.end].isalpha() and not found.start
    goes_on = re.match(r"[.,:;!\n]| [-—–]", rest) and not _DOUBT.search(rest)
    return bool(is_word and goes_on and said + _letters(rest)[:ECHO] not in letters)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def _verdicts(text: str) -> Iterator[_Found]:
    """Each part of the text is read once: what an object says in its strings is no verdict."""
    for start, end, fields in list(_objects(text)):
        if {*_KEYS, "score"} & fields.keys():
            yield _Found(STATED, start, end, _of_object(fields))
        text = text[:start] + " " * (end - start) + text[end:]
    has_scale = _SCALE.search(text) and not _UNIT_SCALE.search(text)
    for rank, form in _FORMS:
        for match in form.finditer(text):
            start, end = match.span("said" if "said" in form.groupindex else 0)
            if rank == MARKED and _CONDITIONAL.search(text[max(start - 60, 0) : start]):
                continue
            if text.endswith(" or ", 0, start):  # the choice that it was offered, repeated
                yield _Found(rank, start, end, None)
            elif "word" in form.groupindex:
                yield _Found(rank, start, end, _of_value(match["word"]))
            elif has_scale and not match["most"]:  # 1 may be the worst
                yield _Found(rank, start, end, None)
            else:
                yield _Found(rank, start, end, _of_score(float(match["score"]) / int(match["most"] or 1)))
        if rank < IMPLIED:
            text = form.sub(lambda match: "_" * len(match[0]), text)


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    end, decoder = 0, json.JSONDecoder(strict=False)
    for opening in list(re.finditer(r'\{\s*"', text))[:MOST_OBJECTS]:
        if opening.start() < end:
            continue
        try:
            fields, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        yield opening.start(), end, {key.lower(): value for key, value in fields.items()}


def _of_object(fields: dict[str, Any]) -> Ruling | None:
    score = _of_value(fields.get("score"))
    if any(fields.get(key, 1) != 1 for key in _MOST):  # 1 may be the worst
        score = None
    if not (given := [_of_value(fields[key]) for key in _KEYS if key in fields]):
        return score
    verdicts = {each.passed for each in given if each}
    return Ruling(verdicts.pop(), score.value if score else None) if len(verdicts) == 1 else None


def _of_value(value: Any) -> Ruling | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _of_score(value)
    word = str(value).strip(" .").lower()
    return Ruling(bool(re.fullmatch(_YES, word))) if re.fullmatch(f"{_YES}|{_NO}", word) else None


def _of_score(score: float) -> Ruling | None:
    """Above 1, the scale is anyone's guess."""
    return Ruling(score > 0.5, float(score)) if 0 <= score <= 1 and score != 0.5 else None
