"""What a tool knows about the call that it runs in."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic

from typing_extensions import TypeVar

from harness.state.budget import Budget
from harness.state.usage import Usage

Deps = TypeVar("Deps", default=Any, covariant=True)


@dataclass(frozen=True)
class ToolContext(Generic[Deps]):
    """A parameter of this type is filled in by the harness, and hidden from the model."""

    run_id: str
    step: int
    user: str
    deps: Deps
    idempotency_key: str  # the same for every attempt at one call, in any process, and for no other call


@dataclass(frozen=True, repr=False)
class ActiveCall(ToolContext):
    """With what the harness's own tools, and agents that run inside the call, need besides."""

    result_id: int
    journal: str
    accounts: tuple[Usage, ...]  # what such an agent spends is added to each: this call's, then its callers'
    budgets: tuple[Budget, ...]


# The call that the current code runs in, if any. An agent that runs there is nested in that call's run.
current_call: ContextVar[ActiveCall | None] = ContextVar("harness_call", default=None)
