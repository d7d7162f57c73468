"""The words, values and labelled fields of a text, in forms that can be compared."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import combinations, permutations
from typing import Any

from harness.blame.reading import parsed

LONGEST_READ = 200_000  # characters of one text
MOST_OPERANDS = 40
COUNTS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

_VALUE = re.compile(r"(?<![\w.])(?=[\w.,:/@-]{0,40}\d)\w+(?:[.:/@-]\w+|,\d{3}(?!\d))*")
_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
_LABELLED = re.compile(r"""\b([A-Za-z][\w-]{0,40})["']?(?:[:=] ?| is )["']?([^\s,;"'}\]]{1,80})""")
_OF_A_NOTICE = re.compile(
    r"(?i:\b(?:until|by|at|after|before|since|from) [\d:T-]+|\b(?:in|after|for) \d+ ?(?:s|sec|min|h|hour)\w*)"
    r"|\b\d+(?:\.\d+){2,}|\bv\d+\b|^\W*[45]\d\d\b|\b0x\w+|(?i:\b(?:code|errno|rc|error)\W*\w+)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_COMMON = frozenset(
    "the and for are was were with that this from what which who how not you your has have had can will all any its "  # noqa: SIM905
    "into then than them they please get give tell find look show list return fetch read check use about does much "
    "many when where one each our their there out now just only tool result answer need want would could should been "
    "but his her per given current call".split()
)


def words(text: str) -> set[str]:
    """Stems of the words that carry a topic."""
    found = (each.lower() for each in re.findall(r"[A-Z]?[^\W\dA-Z_]{2,}|[A-Z]{3,}", text[:LONGEST_READ]))
    return {
        re.sub(r"(?<=\w{3})(?:ies|ing|ed|es|[sey]|(?<=gh)t|(?<=e)d)$", "", each)
        for each in found
        if len(each) > 2 and each not in _COMMON
    }


def values(text: str) -> set[str]:
    """What has a digit in it: numbers, dates, codes and ids."""
    return {plain(each) for each in _VALUE.findall(text[:LONGEST_READ]) if any(map(str.isdigit, each))}


def data_in(text: str) -> set[str]:
    """Its values, but for those that a notice has too: a time of day, a duration, a version or an error's code."""
    return values(_OF_A_NOTICE.sub(" ", text[:LONGEST_READ]))


def in_figures(text: str) -> str:
    """ "Four nights" as "4 nights"."""
    spelt = rf"\b(?:{'|'.join(COUNTS)})\b"
    return re.sub(
        spelt, lambda found: str(COUNTS.index(found[0].lower()) + 2), text[:LONGEST_READ], flags=re.IGNORECASE
    )


def plain(value: str) -> str:
    """1,200.50 and 1200.5 are one value."""
    if not _NUMBER.fullmatch(value):
        return value.lower()
    value = value.replace(",", "")
    return value.rstrip("0").rstrip(".") if "." in value else value


def number(value: str) -> float | None:
    return float(value.replace(",", "")) if _NUMBER.fullmatch(value) and len(value) < 30 else None


def shape(value: str) -> str:
    """ORD-1042 and ABC-77 have one shape, and so have all numbers."""
    return "9" if number(value) is not None else re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", value))


def pattern_of(value: str) -> re.Pattern[str]:
    """Finds the value as a whole, in any letter case and with any separators."""
    if number(value) is not None:
        whole, _, fraction = plain(value).lstrip("-").partition(".")
        decimals = rf"\.{fraction}0*" if fraction else r"(?:\.0+)?"
        return re.compile(rf"(?<!\d)(?<!\d[.,])0*{',?'.join(whole)}{decimals}(?![.]?\d)")
    parts = re.findall(r"[^\W\d_]+|\d+", value[:500]) or [value]
    body = r"[\W_]{0,3}".join(map(re.escape, parts))
    return re.compile(rf"(?<![A-Za-z0-9]){body}(?![A-Za-z0-9])", re.IGNORECASE)


def fields(text: str) -> list[tuple[str, str]]:
    """Each value with its label: the keys of JSON, or `label: value` in text."""
    value = parsed(text)
    if isinstance(value, dict | list):
        return [(key, "" if each is None else str(each)) for key, each in leaves(value)]
    return [(key, each.rstrip(".")) for key, each in _LABELLED.findall(text[:LONGEST_READ])]


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    left = [("", value)]
    while left:
        key, each = left.pop()
        if isinstance(each, dict):
            left += reversed(each.items())
        elif isinstance(each, list):
            left += [(key, item) for item in reversed(each)]
        else:
            yield key, each


def terms(text: str) -> set[str]:
    return values(text) | words(text)


def alike(text: str, value: str) -> set[str]:
    """The text's values that have this one's shape."""
    return {each for each in values(text) if shape(each) == shape(value)}


def kindred(text: str, value: str) -> set[str]:
    """Those of them that begin with the same letters, as the ids of one series do."""
    series = re.split(r"\d", value.lower())[0]
    return {each for each in alike(text, value) if each.startswith(series)} if "-" in series else alike(text, value)


def records(text: str) -> list[str]:
    """The items of a JSON list, or the lines of a text."""
    value = parsed(text)
    lists = [value] if isinstance(value, list) else value.values() if isinstance(value, dict) else ()
    items = [str(item) for each in lists if isinstance(each, list) for item in each]
    return (items if value else text[:LONGEST_READ].splitlines())[:1000]


def follows_from(value: str, texts: Iterable[str]) -> bool:
    """Whether a step of arithmetic on a few numbers gives this one. Among many, something always would."""
    texts = list(texts)
    if len(held := _NUMBER.findall(value)) == 1 and values(value) == {plain(held[0])}:  # as in "15 litres"
        value = held[0]
    operands = [found for text in texts for each in sorted(values(text)) if (found := number(each)) is not None]
    if (wanted := number(value)) is None or len(operands) < 2:
        return False
    results = _totals(texts)
    if len(operands) <= MOST_OPERANDS:
        results += [sum(group) for size in (3, 4) for group in combinations(operands[:12], size)]
        for a, b in permutations(operands, 2):
            results += [a + b, a - b, a * b, a * b / 100, 2 * a, a / 2, a / 100, *([a / b] if b else [])]
    return any(math.isclose(each, wanted, abs_tol=0.006) for each in results)


def in_two_steps(texts: Iterable[str]) -> set[float]:
    """What two steps of arithmetic give. So much does that it can clear a model, and never convict one."""
    operands = {found for text in texts for each in values(text) if (found := number(each))}
    firsts = {each for a, b in permutations(operands, 2) for each in _steps(a, b)} if len(operands) <= 15 else set()
    return {round(each, 2) for first in firsts if first for other in operands for each in _steps(first, other)}


def _steps(a: float, b: float) -> tuple[float, ...]:
    return a + b, abs(a - b), a * b, a / b


def _totals(texts: list[str]) -> list[float]:
    """Sums and means of each labelled number over all texts, and of the numbers that the results end with."""
    labelled = [(key, number(each)) for text in texts for key, each in fields(text)[:1000]]
    totals = [sum(each or 0 for key, each in labelled if key == label) for label in list(dict(labelled))[:50]]
    lasts = [number(each) or 0 for text in texts[1:] for each in _NUMBER.findall(text[-200:])[-1:]]
    totals += [sum(lasts), sum(lasts[1:])]  # the first result may be the list of what to look up
    return totals + [each / count for each in totals for count in (len(lasts), len(lasts) - 1) if count > 1]


def days_in(text: str) -> dict[str, str]:
    """Each date as `-MM-DD`, with the words that it was written in."""
    month = rf"({'|'.join(_MONTHS)})[a-z]{{0,6}}"
    forms = rf"\d{{4}}-(\d\d)-(\d\d)|\b(\d\d?)(?:st|nd|rd|th)? (?:of )?{month}|\b{month} (\d\d?)(?!\d)"
    days = {}
    for found in re.finditer(forms, text[:LONGEST_READ]):
        number_of_month = found[1] or _MONTHS.index(found[4] or found[5]) + 1
        days[f"-{int(number_of_month):02}-{int(found[2] or found[3] or found[6]):02}"] = found[0]
    return days
