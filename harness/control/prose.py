"""An answer in one spelling, and the part of it that concludes."""

import re
import unicodedata

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
NEGATION = (
    r"(?:\b(?:not|never|neither|nor|cannot|unlike|rather than|instead of|other than|except|no longer|yet to)|n't)"
)

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\b\.?"
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b", r"(?P<year>\d{4})\b"
_DATES = [
    re.compile(rf"(?<![\w./-]){each}(?![/-]\d)")
    for each in (
        rf"{_DAY}(?: of |[ -]){_MONTH}(?:,?[ -]{_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"{_YEAR}[-/](?P<month>0?[1-9]|1[0-2])[-/]{_DAY}",
        # 01/02/2024 is left as it is written, since it could be either.
        rf"(?P<day>1[3-9]|[23]\d)[/.-](?P<month>0?[1-9]|1[0-2])[/.-]{_YEAR}",
        rf"(?P<month>0?[1-9]|1[0-2])[/.-](?P<day>1[3-9]|[23]\d)[/.-]{_YEAR}",
    )
]
_SIGNS = str.maketrans({"−": "-", "–": "-", "—": " - ", "’": "'", "⁄": "/", "`": "", "≤": "<=", "≥": ">="})
_SPELLINGS = [
    (re.compile(old), new)
    for old, new in (
        (r"<<[^<>\n]*>>", ""),  # GSM8K's notes for a calculator
        (r"(?<=[(\[])(-?\d+),(?=\d\d?[)\]])", r"\1, "),  # a pair
        (r"\\?sqrt ?[{(](\w+)[})]|√ ?\((\w+)\)|√ ", r"√\1\2"),
        (r"(?<![\d,.])(\d+),(\d\d?)(?!\d|[,.]\d)", r"\1.\2"),  # a decimal comma
        (r"\{,\}|\\[,!]", ","),
        (r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r" \1/\2"),
        (r"\\(?:text|mathrm|textbf)\{([^{}]*)\}", r" \1"),
        (r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", r"\nanswer: \1\n"),
        (r"\\[][()]|\$\$|\\(?=[$%])|\*\*|__", ""),
        (r"(?m)^#### *(?=-?\$?\d[\d,./]*$)|^a:", "answer: "),
        (r"(?<![\w'])([a-z])\.(?=[a-z]\b)", r"\1 "),
        (r"\b(dr|mrs?|ms|st|jr|sr|mt|prof|approx|vs)\.|(?<![\w'])(?<!\d )([a-z])\.(?= \w)", r"\1\2"),
        (r"[^\S\n]+", " "),
    )
]
_MARKER = re.compile(r"\b(?:answer|final result)(?: to [\w ]{1,40}?)?\"? ?(?::|=|is\b:?|(?:would|should) be\b)\s*")
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|correction|i mean|on second thought|sorry)[,:.!]")
_FILLER = (
    "(?:be|been|being|have|has|had|get|got|gotten|yet|ever|even|now|still|already|going|considered|in|at|on|by|the|an?"
    "|(?:exact|real|actual|current|present|ful|complete|successful|official|immediate)ly"
    "|quite|called|equal|to|think|believe|it|it's|is|was)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")


def plain(text: str) -> str:
    """Without case, accents and markup, and with each date as `2024@may@5`."""
    text = re.sub(r"(?=[¼-¾⅐-⅞])", " ", re.sub("(?=[²³])", "^", text.replace("≠", "!=")))
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = unicodedata.normalize("NFC", text).casefold().translate(_SIGNS)
    for pattern in _DATES:
        text = pattern.sub(_date, text)
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    return text.strip()


def _date(found: re.Match[str]) -> str:
    month, day = found["month"], found.groupdict().get("day")
    name = MONTHS[int(month) - 1] if month.isdigit() else next(each for each in MONTHS if each.startswith(month))
    return "@".join(filter(None, [found["year"], name, day and str(int(day))]))


def sentences(text: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(text) if each.strip()]


def after_second_thoughts(text: str) -> str:
    return _SECOND_THOUGHT.split(text)[-1]


def declared(text: str) -> str:
    """The sentence after the last "the answer is", or the like. Empty if there is none."""
    _, *after = _MARKER.split(text)
    return next(iter(sentences(after[-1])), "") if after else ""


def is_denied(text: str, start: int, end: int) -> bool:
    before = re.sub(r"\bnot (?:only|just)\b", "", text[max(start - 80, 0) : start])
    wrong = r"(?:(?:is|was)(?: not|n't) (?:the|it|correct|right)\b|(?:is|was|would be) (?:wrong|incorrect))"
    return bool(
        re.search(rf"(?:{NEGATION}(?: {_FILLER})*|\bno) [\"'$]?$|\bnon-$", before)
        or re.match(f" {wrong}", text[end : end + 40])
    )
