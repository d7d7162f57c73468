"""Keeps a fork from doing again what its original has already done to the world, and stands in for its tools."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from harness.analysis.fork import Point
from harness.runtime.config import AgentConfig
from harness.state import State
from harness.state.progress import canonical
from harness.tools import results
from harness.tools.context import ActiveCall
from harness.tools.declare import Tool
from harness.tools.results import Attempt
from harness_telemetry.events import ToolCalled, WriteBegan
from harness_telemetry.messages import Call

Write = tuple[str, str]  # a tool and its arguments


def writes_after(point: Point) -> dict[Write, Attempt]:
    """The writes that the run made from this point on, and what each returned."""
    calls, done = State.of([*point.before, *point.after]).transcript.calls, {}
    for event in point.after:
        if isinstance(event, WriteBegan):
            done[event.tool, canonical(calls[event.result_id])[1]] = results.interrupted("unknown", writes=True)
        elif isinstance(event, ToolCalled) and event.writes and event.attempts:
            done[event.tool, canonical(calls[event.result_id])[1]] = recorded(event)
    return done


def recorded(event: ToolCalled) -> Attempt:
    return Attempt(event.status, event.messages[0].text, event.error, "Not run: this is the recorded result.")


@dataclass
class WriteGuard:
    """A write that is `done` gets its recorded result. Any other runs only if `allows_new`."""

    done: dict[Write, Attempt]
    allows_new: bool
    blocked: set[str] = field(default_factory=set)  # the runs in which it refused one

    def around(self, config: AgentConfig) -> AgentConfig:
        return _wrapped(config, lambda tool: _StoodInFor(tool, self._stand_in, self.blocked))

    def _stand_in(self, tool: Tool, call: Write) -> Attempt | None:
        if tool.spec.idempotent:
            return None
        return self.done.get(call, None if self.allows_new else results.not_run("skipped", "writes are switched off"))


def with_results(config: AgentConfig, given: Mapping[Write, Attempt]) -> AgentConfig:
    """These calls, whether they read or write, get these results without running."""
    return _wrapped(config, lambda tool: _StoodInFor(tool, lambda _, call: given.get(call), set()))


def with_timeout(config: AgentConfig, name: str, seconds: float) -> AgentConfig:
    """For this one tool, whether its timeout is its own or the variant's."""

    def patient(tool: Tool) -> Tool:
        if tool.name == name:
            tool = copy.copy(tool)
            tool.options = tool.options | {"timeout": seconds}
        return tool

    return _wrapped(config, patient)


def with_request(config: AgentConfig, call: Write, arguments: str) -> AgentConfig:
    """This one call reaches its tool with other arguments."""
    return _wrapped(config, lambda tool: _AskedOtherwise(tool, call, arguments) if tool.name == call[0] else tool)


def _wrapped(config: AgentConfig, wrap: Callable[[Tool], Tool]) -> AgentConfig:
    inner = config.wrap_tool
    return replace(config, wrap_tool=lambda tool: wrap(inner(tool) if inner else tool))


class _StoodInFor(Tool):
    def __init__(self, tool: Tool, stand_in: Callable[[Tool, Write], Attempt | None], blocked: set[str]) -> None:
        vars(self).update(vars(tool))
        self._real, self._find, self._blocked = tool, stand_in, blocked
        if isinstance(tool.fallback, Tool):
            self.fallback = _StoodInFor(tool.fallback, stand_in, blocked)

    def needs_approval(self, arguments: str, context: ActiveCall) -> bool:
        return not self._stand_in(arguments) and self._real.needs_approval(arguments, context)

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        if not (attempt := self._stand_in(arguments)):
            return await self._real.attempt(arguments, context, seconds, formats)
        if attempt.status == "skipped":
            self._blocked.add(context.run_id)
        return attempt

    def _stand_in(self, arguments: str) -> Attempt | None:
        return self._find(self._real, canonical(Call("", self.name, arguments)))


class _AskedOtherwise(Tool):
    def __init__(self, tool: Tool, call: Write, arguments: str) -> None:
        vars(self).update(vars(tool))
        self._real, self._call, self._arguments = tool, call, arguments

    def needs_approval(self, arguments: str, context: ActiveCall) -> bool:
        return self._real.needs_approval(self._sent(arguments), context)

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        return await self._real.attempt(self._sent(arguments), context, seconds, formats)

    def _sent(self, arguments: str) -> str:
        return self._arguments if canonical(Call("", self.name, arguments)) == self._call else arguments
