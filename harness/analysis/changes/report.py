"""What `find_changes` gives back, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["instructions", "model", "variant", "tools", "tool_result", "tool_faults", "provider", "traffic"]


@dataclass(frozen=True)
class Side:
    runs: int = 0
    successes: int = 0


@dataclass(frozen=True)
class Suspect:
    kind: Kind
    subject: str | None  # the tool, model, variant, tag or user
    says: str
    diff: str = ""


@dataclass(frozen=True)
class Examples:
    good: str | None = None
    bad: str | None = None
    same_task: bool = False


@dataclass(frozen=True)
class Changes:
    agent: str | None
    says: str
    dropped: bool = False
    before: Side = Side()  # without a fall, every run
    after: Side = Side()  # from the onset, up to the recovery if there was one
    recovered: Side | None = None
    onset: str | None = None  # when the first run of `after` started, in ISO 8601
    p_value: float | None = None
    suspects: list[Suspect] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)  # changes that do not go with the failures
    users: list[str] = field(default_factory=list)  # most failures first
    examples: Examples = Examples()
    notes: list[str] = field(default_factory=list)
    recovery: str | None = None  # when the first run of `recovered` started
