"""Keeps a fork from doing again what its original has already done to the world."""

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
            told = Attempt(event.status, event.messages[0].text, event.error, "Not run: this is the recorded result.")
            done[event.tool, canonical(calls[event.result_id])[1]] = told
    return done


@dataclass
class WriteGuard:
    """A write that is `done` gets its recorded result. Any other runs only if `allows_new`."""

    done: dict[Write, Attempt]
    allows_new: bool
    blocked: set[str] = field(default_factory=set)  # the runs in which it refused one

    def around(self, config: AgentConfig) -> AgentConfig:
        return replace(config, wrap_tool=lambda tool: _GuardedTool(tool, self))


class _GuardedTool(Tool):
    def __init__(self, tool: Tool, guard: WriteGuard) -> None:
        vars(self).update(vars(tool))
        self._real, self._guard = tool, guard
        if isinstance(tool.fallback, Tool):
            self.fallback = _GuardedTool(tool.fallback, guard)

    def needs_approval(self, arguments: str, context: ActiveCall) -> bool:
        return not self._stand_in(arguments) and self._real.needs_approval(arguments, context)

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        if not (attempt := self._stand_in(arguments)):
            return await self._real.attempt(arguments, context, seconds, formats)
        if attempt.status == "skipped":
            self._guard.blocked.add(context.run_id)
        return attempt

    def _stand_in(self, arguments: str) -> Attempt | None:
        if self.spec.idempotent:
            return None
        refusal = None if self._guard.allows_new else results.not_run("skipped", "writes are switched off")
        return self._guard.done.get(canonical(Call("", self.name, arguments)), refusal)
