"""The numbers in an answer, and the one that it concludes with. All text here has been through `plain`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from harness.control.prose import after_second_thoughts, declared, is_denied, sentences

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = dict(zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_UNIT_NAMES = """%,percent,per cent,pct $,dollar,usd €,euro,eur £,pound,lb,gbp ¥,yen cent,¢ mm,millimeter,millimetre
cm,centimeter,centimetre m,meter,metre km,kilometer,kilometre mile,mi foot,feet,ft inch,inche yard,yd mg,milligram
g,gram kg,kilogram,kilo ounce,oz ton,tonne ml,milliliter,millilitre l,liter,litre gallon second,sec minute,min
hour,hr,h day week month year mph km/h,kph °c,celsius,degrees celsius °f,fahrenheit,degrees fahrenheit kb mb gb tb
am pm bc,bce"""
_UNITS = {
    name: names.split(",")[0] for names in re.split(r"(?<!per)(?<!degrees)\s", _UNIT_NAMES) for name in names.split(",")
}

_WORD, _SCALE = rf"(?:{'|'.join(_WORDS)})\b", rf"(?:{'|'.join(_SCALES)})\b"
_NUMBER = re.compile(
    rf"""(?<![\w.^/:√])(?<!\w-)(?<![a-z]@)
    (?P<sign>-|minus\ |negative\ )?(?:(?P<currency>[$€£¥])\ ?(?P<inner_sign>-)?)?
    (?:(?:(?P<whole>\d{{1,9}})\ )?(?P<above>\d{{1,30}})/(?P<below>[1-9]\d{{0,30}})
      |(?P<digits>(?:\d{{1,3}}(?:[,\ ]\d{{3}}(?!\d)){{1,20}}|\d{{1,60}})(?:\.\d{{1,60}})?|\.\d{{1,60}})
        (?:(?:e|\ ?(?:x|×|\*|\\times)\ ?10\^\{{?)(?P<power>[-+]?\d{{1,3}})\}}?)?
      |(?P<words>(?:{_WORD}|a\ {_SCALE})(?:[\ -]{_WORD}|\ {_SCALE}(?:\ and(?=\ {_WORD}))?){{0,20}}|(?=half\b)))
    (?:(?P<and_half>\ and\ a\ half)|[\ -]?(?P<part>{"|".join(_PARTS)})s?\b)?
    (?:\ (?P<scale>{_SCALE})|(?P<k>k\b)|st|nd|rd|th)?
    (?:[\ -]?(?P<unit>{"|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))})s?)?
    (?![\w√]|[.:/,^]\d|-\d)""",
    re.VERBOSE,
)
_LIST_MARK = re.compile(r"(?m)^\W{0,6}(?:step \d+[.:)]?|\d{1,2}[.)]) (?=\S)")
_ASIDE = re.compile(r"\([^()]*\)|(?<=\S)(?:,? (?:because|since|given that|assuming|which|if|when)|, as) [^;]*")
_CIRCUMSTANCE = re.compile(
    r"\b(?:after|for|in|over|at|on|per|from|with|across|during|each|every|all|out of|step"
    r"|(?:by|from) \w+ing)(?: the)? $"
)
_BOUND = re.compile(r"(?:\b(?:more|less|fewer|greater) than|[<>]) ?$")
_OR = re.compile(r"[ a-z]{0,20}?[,( ]*\b(?:or|maybe|perhaps|possibly)\b[ a-z',]{0,24}")


@dataclass(frozen=True)
class Quantity:
    value: Fraction
    unit: str
    places: int | None  # after the decimal point; None for a fraction
    is_spelt: bool
    start: int
    end: int


Given = dict[Fraction, set[str]]  # the task's numbers, each with the words that it follows there


def quantities(text: str) -> Iterator[Quantity]:
    for found in _NUMBER.finditer(text):
        digits = re.sub("[, ]", "", found["digits"] or "")
        if found["below"]:
            value = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
        elif digits:
            value = Fraction(digits) * Fraction(10) ** int(found["power"] or 0)
        elif found["words"] or found["part"]:
            value = Fraction(_spelt(found["words"] or "one"))
        else:
            continue
        value = value / _PARTS.get(found["part"], 1) + Fraction(bool(found["and_half"]), 2)
        value *= _SCALES.get(found["scale"], 1000 if found["k"] else 1)
        yield Quantity(
            -value if found["sign"] or found["inner_sign"] else value,
            found["currency"] or _UNITS.get(found["unit"], ""),
            None if found["below"] or found["part"] else len(digits.partition(".")[2]),
            found["words"] is not None,
            *found.span(),
        )


def _spelt(words: str) -> int:
    total = group = 0
    for word in re.split("[ -]", words):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        elif word in _WORDS:
            is_year = 10 <= group < 100 and _WORDS[word] >= 10  # nineteen eighty
            group = group * (100 if is_year else 1) + _WORDS[word]
    return total + group


def is_same(given: Quantity, wanted: Quantity) -> bool:
    if given.unit and wanted.unit and given.unit != wanted.unit:
        return False
    if (given.unit == "%") != (wanted.unit == "%"):
        percent, bare = (given, wanted) if given.unit == "%" else (wanted, given)
        return percent.value / 100 == bare.value or (percent.value == bare.value and abs(bare.value) >= 1)
    places = given.places if wanted.places is None else wanted.places if given.places is None else 0
    if places and places >= 2:  # 0.33 for 1/3
        return round(given.value, places) == round(wanted.value, places)
    return given.value == wanted.value


def concluded(reply: str, task: str, wanted: Quantity) -> list[Quantity]:
    """The number that the reply settles on, in each unit that it gives. Empty if it settles on none."""
    if any(quantities(later := after_second_thoughts(reply))):
        reply = later
    reply = re.sub(r"(?<![\w.-])(\d{1,3})-(?=\d{1,3}(?![\d-]))", r"\1 to ", reply)
    if any(quantities(sentence := declared(reply))):
        return _settled(sentence, {}, wanted, first=True)
    parts = sentences(_LIST_MARK.sub("", reply) if len(_LIST_MARK.findall(reply)) > 1 else reply)
    parts = [each for each in parts if any(quantities(each))]
    if not parts:
        return []
    given: Given = {}
    for each in quantities(task):
        given.setdefault(each.value, set()).add(_word_before(task, each))
    opening = next(quantities(parts[0]))
    is_bare = (opening.start, opening.end) == (0, len(parts[0].rstrip(". "))) and reply.startswith(parts[0])
    if is_bare and not re.match(r"so\b|thus|therefore|or\b|maybe|perhaps|no\b", parts[-1]):  # then it explains
        return _settled(parts[0], given, wanted)
    firm = (each for each in reversed(parts) if any(_is_firm(each, one, given) for one in quantities(each)))
    sentence = next(firm, parts[-1])
    is_afterthought = len(parts) > 1 and re.match(r"or\b|maybe|perhaps|alternatively", sentence)
    return [] if is_afterthought else _settled(sentence, given, wanted)


def _is_firm(sentence: str, number: Quantity, given: Given) -> bool:
    """False for a number in a closing remark, such as "one more thing" or "that is for 3 days"."""
    if number.is_spelt and (number.value == 1 or number.value in given):
        return False
    is_repeated = number.value in given and _follows(_CIRCUMSTANCE, sentence, number)
    return not (is_repeated or is_denied(sentence, number.start, number.end))


def _word_before(text: str, number: Quantity) -> str:
    found = re.search(r"([a-z]{3,}) #?$", text[max(number.start - 30, 0) : number.start])
    return found[1] if found else ""


def _is_label(sentence: str, number: Quantity, given: Given) -> bool:
    """As in "order 12 leaves at 9", when the task asked about order 12 and offered no other order to choose."""
    word = _word_before(sentence, number)
    return bool(word) and [value for value, words in given.items() if word in words] == [number.value]


def _follows(words: re.Pattern[str], sentence: str, number: Quantity) -> bool:
    return bool(words.search(sentence, max(number.start - 30, 0), number.start))


def _settled(sentence: str, given: Given, wanted: Quantity, first: bool = False) -> list[Quantity]:
    every = list(quantities(sentence))
    numbers = [each for each in every if not is_denied(sentence, each.start, each.end)]
    main = _ASIDE.sub(lambda found: " " * len(found[0]), sentence)
    result = next((each for each in numbers if each.start > main.rfind("=") >= 0), None)
    signs: list[Callable[[Quantity], bool]] = [
        lambda each: main[each.start] != " ",
        lambda each: each is result,
        lambda each: bool(wanted.unit) and each.unit == wanted.unit,
        lambda each: not _is_label(sentence, each, given),
        lambda each: _is_year(wanted) and _is_year(each),
        lambda each: not (each.is_spelt and each.value == 1),
        lambda each: not (each.value in given and _follows(_CIRCUMSTANCE, sentence, each)),
        lambda each: not _follows(_CIRCUMSTANCE, sentence, each),
        lambda each: each.value not in given,
    ]
    for sign in signs:
        numbers = list(filter(sign, numbers)) or numbers
    if not numbers or _follows(_BOUND, sentence, chosen := numbers[0 if first else -1]):
        return []
    place, forms = every.index(chosen), [chosen]
    for other in every[max(place - 1, 0) : place + 2]:
        if not is_same(other, chosen) and _are_offered_together(sentence, *sorted((chosen, other), key=_start)):
            if not (other.unit and chosen.unit and other.unit != chosen.unit):  # 90 minutes, or 1.5 hours
                return []
            forms.append(other)
    return forms


def _start(number: Quantity) -> int:
    return number.start


def _is_year(number: Quantity) -> bool:
    return 1000 <= number.value <= 2100 and number.end - number.start == 4


def _are_offered_together(sentence: str, left: Quantity, right: Quantity) -> bool:
    if is_denied(sentence, left.start, left.end) or is_denied(sentence, right.start, right.end):
        return False
    gap, before = sentence[left.end : right.start], sentence[: left.start]
    if gap == " to ":
        return not before.endswith("from ")
    if gap == ", ":
        return not _follows(_CIRCUMSTANCE, sentence, left)
    return gap in (" and ", ", and ", " ") or bool(_OR.fullmatch(gap))
