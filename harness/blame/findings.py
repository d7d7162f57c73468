"""What a rule finds, in words that can be given with or without the run's content."""

import re
from typing import NamedTuple

from harness_telemetry.events import Event
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import Blame

LONGEST_QUOTE = 100

_QUOTED = re.compile("\x02(.*?)\x03", re.DOTALL)


class Finding(NamedTuple):
    says: str  # a clause, without a capital or a full stop
    evidence: Event


def quoted(content: object) -> str:
    """Marks what a user, a model or a tool wrote, which a span must not carry."""
    return "\x02" + sentence(re.sub("[\x02\x03]", "", str(content)[:2000]), LONGEST_QUOTE).rstrip(".") + "\x03"


def with_content(words: str) -> str:
    return _QUOTED.sub(r"\1", words)


def without_content(words: str) -> str:
    return _QUOTED.sub("[…]", words)


class Trouble(NamedTuple):
    """What went wrong with one call."""

    rule: str
    blame: Blame
    says: str
    suspects: tuple[Blame, ...] = ()


def unclear(says: str, *suspects: Blame) -> Trouble:
    return Trouble("thin_evidence", Blame.UNKNOWN, says, suspects)
