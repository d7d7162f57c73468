"""What a scenario is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from benchmarks.scenarios.model import Habits, Policy, Provider, SimulatedModel
from harness import Tool


@dataclass(frozen=True)
class Setup:
    """An agent and its task."""

    task: str
    tools: Sequence[Tool]
    policy: Policy
    checks: Sequence[Callable[[str], Any]] = ()
    row: Mapping[str, str] | None = None  # of a suite: one of contains, equals and regex
    instructions: str = ""
    habits: Habits = field(default_factory=Habits)
    knobs: Mapping[str, Any] = field(default_factory=dict)  # where the variant differs from the default
    context_window: int | None = None
    max_tokens: int | None = None
    provider: Provider | None = None  # sees each request first, and may delay or refuse it

    def model(self) -> SimulatedModel:
        return SimulatedModel(self.policy, self.habits, self.provider, self.context_window, self.max_tokens)


Change = Callable[[Setup], Setup]


@dataclass(frozen=True)
class Scenario:
    name: str
    party: Literal["model", "tool", "harness", "system"]
    healthy: Setup
    cause: Change
    decoy: Change | None = None  # a crash, cut or slip that does no harm
    is_shown: bool = True  # whether a careful engineer could name the party from this run's record alone
