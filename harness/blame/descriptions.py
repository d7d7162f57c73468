"""What a tool's description promises and demands, where its schema does not say it."""

import math
import re
from collections.abc import Callable
from typing import Any

from harness.blame.terms import in_figures, number, shape, values, words
from harness_telemetry.messages import ToolSpec

_DATE = r"\d{4}-\d\d-\d\d"
_UNIT_SECONDS = {"ms": 0.001, "mi": 60, "s": 1, "se": 1, "h": 3600, "ho": 3600}
_POLLING = re.compile(
    r"\bpoll|\b(?:ask|call|check|try)\w* (?:\w+ )?(?:again|until|while|back)|\bkeep (?:ask|call|check|try)|\brepeat",
    re.IGNORECASE,
)
_AMOUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "a few": 3, "several": 3, "a couple of": 2, "half a": 0.5}


def broken_demand(spec: ToolSpec, name: str, value: Any) -> str:
    """The words of the description that this argument goes against."""
    text = str(value)
    said = _about(spec, name, text)
    for demand, holds in _DEMANDS:
        if (found := re.search(demand, said, re.IGNORECASE)) and not holds(found, text):
            return found[0]
    return ""


def kept_format(spec: ToolSpec, name: str, value: str) -> bool:
    """Whether the description gives a form for a date or a time, and this argument has it."""
    said = _about(spec, name, value)
    return bool(re.search(r"YYYY|HH:MM", said)) and not broken_demand(spec, name, value)


def asks_for_polling(spec: ToolSpec) -> bool:
    return bool(spec.polling or _POLLING.search(spec.description))


def stated_polls(spec: ToolSpec) -> float:
    """How often it says that it may have to be asked."""
    found = re.findall(r"\b(\d{1,4}) (?:tries|checks|polls|attempts|times|calls)\b", in_figures(spec.description))
    return max(map(int, found), default=math.inf)


def promised_fields(spec: ToolSpec) -> list[str]:
    """The names that it says its result has."""
    said = re.search(r"\b(?:returns?|gives?|includes?|with|fields?|keys?)\b(.*)", spec.description, re.I | re.DOTALL)
    if not said:
        return []
    named = re.findall(r"""[`"'](\w+)[`"']|\b([a-z]+(?:_[a-z]+)+)\b""", said[1])
    listed = re.search(
        r"(?:\{|\b(?:fields?|keys?|json with|object with)\b:?)([\w ,]+)", spec.description, re.IGNORECASE
    )
    names = [*map("".join, named), *re.findall(r"(?:^|,| and ) *(\w+)(?=,| and |\s*$)", listed[1] if listed else "")]
    return [each for each in dict.fromkeys(names) if each not in spec.parameters.get("properties", ())]


def stated_seconds(spec: ToolSpec) -> float | None:
    """How long it says that a call can take. Infinite if it says only that it is slow."""
    amount = rf"(\d+(?:\.\d+)?|{'|'.join(sorted(_AMOUNTS, key=len, reverse=True))})"
    duration = rf"\b(?:takes?|needs?|lasts?|runs? for|slow)\b[^.]{{0,40}}?\b{amount} ?"
    duration += r"(ms|milli|min|sec|s\b|hour|h\b)"
    # Minutes and hours may be the subject's own, as a meeting's are. Seconds are the call's.
    brief = rf"\b{amount}(?: (?:full|whole|good|or so))? ?(ms\b|milli|sec)"
    if found := re.search(duration, spec.description, re.I) or re.search(brief, spec.description, re.I):
        unit = 0.001 if found[2].lower() == "milli" else _UNIT_SECONDS[found[2].lower()[:2]]
        return unit * (_AMOUNTS.get(found[1].lower()) or float(found[1]))
    is_slow = re.search(
        r"\bslow\b|long.running|(?:takes|(?:can|may) take) (?:a while|some time|a long time|long|time)",
        spec.description,
        re.I,
    )
    return math.inf if is_slow else None


def _about(spec: ToolSpec, name: str, value: str) -> str:
    """The parameter's own description, and the sentences of the tool's that are about it."""
    properties = spec.parameters.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    own = properties[name].get("description", "") if isinstance(properties.get(name), dict) else ""
    others = words(" ".join(each for each in properties if each != name)) - words(name)
    is_date = re.search(r"date|day|since|until|when|start|end", name) or re.search(r"\d+[/.]\d+[/.]\d+", value)
    clauses = re.split(r"(?<!e\.g)[.;]\s|\n", spec.description)
    about = [
        each
        for each in clauses
        if len(properties) == 1
        or (words(name) & words(each) and not others & words(each))
        or (is_date and "YYYY" in each)
    ]
    if len(properties) > 1 and not (is_date or re.search(r"\d", value)):  # a sentence may be about several
        about = [each for each in about if not re.search("YYYY|HH:MM", each)]
    return ". ".join([str(own), *about])


def _is_one_of(found: re.Match[str], value: str) -> bool:
    options = [each.strip("\"'` ") for each in re.split(r",|\||/|\bor\b", found[1])]
    return value in options or len([each for each in options if each]) < 2


def _is_like(found: re.Match[str], value: str) -> bool:
    return shape(value) == shape(found[1]) or not re.search(r"\d", found[1])


def _is_between(found: re.Match[str], value: str) -> bool:
    return (given := number(value)) is None or float(found[1]) <= given <= float(found[2])


_DEMANDS: list[tuple[str, Callable[[re.Match[str], str], object]]] = [
    (r"YYYY-MM-DD|ISO(?:[ -]?8601)? date", lambda _, value: re.match(_DATE, value)),
    (r"YYYY-MM(?!-)", lambda _, value: re.fullmatch(r"\d{4}-\d\d", value)),
    (r"(?:DD/MM|MM/DD)/YYYY", lambda _, value: re.fullmatch(r"\d\d/\d\d/\d{4}", value)),
    (r"(?<![T ]\w)\bHH:MM\b", lambda _, value: re.search(r"\d\d:\d\d(?! ?[ap]m)", value, re.IGNORECASE)),
    (r"(?:one of|either)\W+((?:[\"'`]?[\w-]+[\"'`]?(?:,? or |, | ?[|/] ?)?)+)", _is_one_of),
    (r"((?:[\"'`][\w-]+[\"'`](?:,? or |, | ?[|/] ?)){1,20}[\"'`][\w-]+[\"'`])(?!,? (?:etc|and so on))", _is_one_of),
    (r"(?:such as|like|e\.g\.|for example|of the form|format)[,:]? [\"'`]?(\w+(?:[-_/:.]\w+)*)", _is_like),
    (r"(?:between|from|\(|, |: |is )\s*(\d+) ?(?:and|to|-|–|\.\.) ?(\d+)\b", _is_between),
    (
        r"(?:at most|up to|no more than|max(?:imum)?(?: of)?) (\d+)",
        lambda found, value: (number(value) or 0) <= int(found[1]),
    ),
    (r"\b(?:positive|greater than 0)", lambda _, value: (given := number(value)) is None or given > 0),
    (r"upper.?case|in capitals|capital letters", lambda _, value: value == value.upper()),
    (r"lower.?case", lambda _, value: value == value.lower()),
    (r"\bby (?:its|their) (?:\w+ )?(?:number|id|code)\b", lambda _, value: " " not in value or values(value)),
    (r"digits only|only digits", lambda _, value: value.isdigit()),
    (
        r"\b(\d+|two|three|four|five|six)[ -](?:letter|digit|character)s?\b",
        lambda found, value: _has_length(found[1], value),
    ),
]


def _has_length(length: str, value: str) -> bool:
    return any(len(each) == int(in_figures(length)) for each in (value, *re.findall(r"\d+|[^\W\d_]+", value)))
