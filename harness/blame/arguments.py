"""Traces a call's arguments back to the task and to earlier results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from harness.blame.descriptions import broken_demand
from harness.blame.reading import parsed
from harness.blame.terms import LONGEST_READ, fields, follows_from, leaves, number, pattern_of, plain, values
from harness_telemetry.messages import Call, Message, ToolSpec

# A model may rightly work these out, or choose them.
_DERIVED = re.compile(
    r"amount|total|price|cost|cents|quantit|qty|limit|offset|size|percent|value|year|time|hour|week|month|since|until"
    r"|query|search|text|message|body|note|reason|expr|sql|pattern|(?<!candi)(?<!man)date|(?<!holi)day|start"
    r"|(?:^|_)(?:sum|count|page|max|min|top|rate|end)|^(?:[a-z]|q|num|number|index|line|lines|lat\w*|lon\w*)$",
    re.IGNORECASE,
)
_DATE_OR_MEASURE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[T ].*)?|\d{4}-\d\d|\d\d?:\d\d\S*|-?\d*\.\d+")
_PERIOD = re.compile(
    r"\d{4}-\d\d(?:-\d\d)?|(?:\d{4}.?)?Q[1-4]|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber",
    re.IGNORECASE,
)
_NAMES_A_THING = re.compile(r"(?:^|_)(?:id|code|ref|reference|number|no|key|sku|account)$|[a-z]Id$")
_STAND_IN = re.compile(r"<[\w -]+>|\{+[\w .]+\}+|\[[A-Z][A-Z_ ]+\]|(?i:your_\w+|[\w-]*x{4,})")
_PLACEHOLDERS = ("", "none", "null", "unknown", "n/a", "undefined")


@dataclass(frozen=True)
class Argument:
    name: str
    value: str
    source: Message | None  # the first message that held it
    is_traceable: bool  # a model cannot know such a value without being told
    is_documented: bool  # the tool's own description has it
    broken_demand: str
    offered: str  # what an earlier result gave under this name instead
    labels: tuple[str, ...]  # what its source calls it
    choices: tuple[str, ...]  # all that its schema allows

    @property
    def is_stand_in(self) -> bool:
        """Such as <ORDER_ID>, where a value belongs."""
        return bool(_STAND_IN.fullmatch(self.value))

    @property
    def is_made_up(self) -> bool:
        if self.is_stand_in:
            return True
        return self.is_traceable and not (self.source or (self.is_documented and not self.is_identifier))

    @property
    def is_identifier(self) -> bool:
        return any(map(str.isdigit, self.value)) and (len(self.value) > 2 or bool(_NAMES_A_THING.search(self.name)))

    @property
    def names_the_subject(self) -> bool:
        """Whether a call with another value is about something else."""
        return bool((self.source and self.is_traceable) or _PERIOD.fullmatch(self.value))

    @property
    def is_placeholder(self) -> bool:
        """The model had no value to give, which need not be its fault."""
        return self.value.lower() in _PLACEHOLDERS


def trace_arguments(call: Call, spec: ToolSpec | None, told: Sequence[Message]) -> list[Argument]:
    """`told` is all that the model was told before the call."""
    given = ((name, value) for name, value in leaves(parsed(call.arguments, {})) if not isinstance(value, bool | None))
    return [_traced(name, str(value), spec, told) for name, value in islice(given, 50)]


def _traced(name: str, value: str, spec: ToolSpec | None, told: Sequence[Message]) -> Argument:
    pattern = pattern_of(value)
    source = next((each for each in told if pattern.search(each.text) or _spans(each, value)), None)
    if not source and (digits := re.fullmatch(r"[A-Za-z]*[-_ ]?(\d{3,})[-_ ]?[A-Za-z]*", value)):  # 1042 is ORD-1042
        source = next((each for each in told if pattern_of(digits[1]).search(each.text)), None)
    if not source and len(figures := re.sub(r"\D", "", value)) >= 10:  # a phone number, with or without its prefix
        source = next((each for each in told if figures[-9:] in re.sub(r"[ ()-]", "", each.text[:LONGEST_READ])), None)
    own = spec.parameters.get("properties", {}).get(name, {}) if spec else {}
    is_said_to_be = re.match(r"[^,.]*\b(?:id|code|reference|(?<!The )(?<!A )number)\b(?! of)", _described(own))
    is_a_thing = bool(_NAMES_A_THING.search(name) or is_said_to_be) and name != "number"
    is_free = bool(_DERIVED.search(name) or _DATE_OR_MEASURE.fullmatch(value) or len(value) < 3)
    is_free = is_free or bool(not source and number(value) and follows_from(value, (each.text for each in told)))
    is_a_code = re.search(r"\bcodes?\b", _described(own) or (spec.description if spec else "")) and not is_free
    is_a_name = source and source.kind == "task" and value.istitle() and not values(value)
    # A model knows the codes of currencies, countries and airports.
    is_traceable = (is_a_thing and len(value) > 1) or (name == "number" and len(value) > 2) or not is_free
    return Argument(
        name,
        value,
        source,
        is_traceable
        and value not in _choices(own)
        and not _PERIOD.fullmatch(value)
        and len(value.split()) < 4
        and not re.fullmatch("[A-Z]{2,3}", value)
        and value.lower() not in _PLACEHOLDERS,
        bool(spec and pattern.search(f"{spec.description} {spec.parameters}") and (len(value) > 1 or value.isdigit())),
        broken_demand(spec, name, value) if spec and value.lower() not in _PLACEHOLDERS else "",
        _offered(name, value, spec.name if spec else "", told)
        or (_offered("code", value, spec.name, told) if spec and is_a_code and is_a_name else ""),
        tuple(key for key, each in _labelled(name, source.text) if plain(each) == plain(value))
        if source and source.tool
        else (),
        tuple(str(each) for key, each in leaves(own) if key == "enum"),
    )


def _choices(parameter: object) -> list[str]:
    return [str(each) for key, each in leaves(parameter) if key in ("enum", "const", "default")]


def _described(parameter: object) -> str:
    return str(parameter.get("description", "")) if isinstance(parameter, dict) else ""


def _spans(message: Message, value: str) -> bool:
    """Whether the task gives a range that holds the value."""
    if message.kind != "task" or not (digits := re.search(r"\d{1,18}$", value)):
        return False
    ranges = re.findall(
        r"(\d{1,18}) ?(?:to|through|and|–|-|\.\.) ?[A-Za-z-]{0,10}(\d{1,18})", message.text[:LONGEST_READ]
    )
    return any(int(low) <= int(digits[0]) <= int(high) and len(low) == len(digits[0]) for low, high in ranges)


def _offered(name: str, value: str, tool: str, told: Sequence[Message]) -> str:
    results = [each for each in told if each.role == "tool" and each.tool != tool][-10:]
    labelled = [(key, each) for result in results for key, each in _labelled(name, result.text) if each]
    offers = [each for key, each in labelled if is_named(key, name) and name.lower() not in ("id", "name")]
    return "" if not offers or any(plain(each) == plain(value) for each in offers) else offers[0]


def _labelled(name: str, text: str) -> list[tuple[str, str]]:
    """Its fields, and ids after a word, as in "slot S-14", for a parameter `slot` or `slot_id`."""
    noun = re.escape(name.partition("_")[0])
    ids = re.findall(rf"\b{noun} #?([A-Za-z]{{1,6}}-?\d[\w-]{{0,30}})", text[:LONGEST_READ], re.IGNORECASE)
    return [*fields(text), *((name, each) for each in ids)]


def is_named(label: str, name: str) -> bool:
    """Whether a field holds what a parameter takes, as `account` does for `account_id`."""
    stems = [re.sub(r"[\W_]|(?<=.)(?:ids?|number|no|code|ref)$", "", each.lower()) for each in (label, name)]
    return stems[0] == stems[1]


def names_a_thing(name: str) -> bool:
    return bool(_NAMES_A_THING.search(name))
