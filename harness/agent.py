"""The public face of the harness."""

import asyncio
import os
import re
import warnings
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from harness.attachments import Files
from harness.control.functions import function_grader
from harness.control.graders import Grader, RunView
from harness.control.output_type import OutputType
from harness.errors import ToolError, UsageError
from harness.hooks import Hook, checked_hook
from harness.model.model import Model
from harness.result import Result
from harness.runtime.approve import decide
from harness.runtime.config import AgentConfig
from harness.runtime.handoffs import transfer_tool
from harness.runtime.history import History
from harness.runtime.instructions import Instructions
from harness.runtime.job import Tags, new_job
from harness.runtime.resume import resume, stored_row
from harness.runtime.router import Router, VariantName, weights_of
from harness.runtime.runner import run_job
from harness.runtime.stream import Item, stream
from harness.runtime.sync import run_to_end
from harness.tools.context import ToolContext
from harness.tools.declare import Options, Tool, tool
from harness.tools.mcp.config import McpServers, servers_of
from harness.tools.offer import by_name
from harness.variant import NAME, Variant
from harness_telemetry.events import Event
from harness_telemetry.exiting import Watch
from harness_telemetry.redaction import clean
from harness_telemetry.sinks import CollectorRegistry, Sinks, TracerProvider
from harness_telemetry.vocabulary import Outcome


class ResumeOptions(TypedDict, total=False):
    deps: Any
    on_event: Callable[[Event], Any] | None


class RunOptions(ResumeOptions, total=False):
    run_id: str | None
    user: str | None
    tags: Tags | None
    conversation: str | None
    history: History | None
    files: Files | None
    private: bool


class Agent:
    """A model, its tools and a policy. One agent serves any number of runs at once, and installs nothing global."""

    name: str
    model: Model
    variant: Variant
    tools: tuple[Tool, ...]
    handoffs: Sequence["Agent"]

    def __init__(
        self,
        model: Model,
        *,
        instructions: str | Callable[[RunView[Any]], str | Awaitable[str]] = "",
        constraints: Iterable[str] = (),
        tools: Iterable[Callable[..., Any]] = (),
        mcp_servers: McpServers = (),
        variant: VariantName | Mapping[Any, float] = "default",
        rollback: bool = False,
        name: str = "agent",
        output_type: Any = None,
        checks: Iterable[Callable[..., Any]] = (),
        guards: Iterable[Callable[..., Any]] = (),
        handoffs: Iterable["Agent"] = (),
        hooks: Iterable[Hook] = (),
        fallback_model: Model | None = None,
        tracer_provider: TracerProvider | None = None,
        registry: CollectorRegistry | None = None,
        journal: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(model, Model) or not isinstance(fallback_model, Model | None):
            raise UsageError("An agent's model must be a Model, such as Model('deepseek-flash').")
        if not isinstance(name, str) or not re.fullmatch(NAME, name):
            raise UsageError(
                f"An agent's name is 1 to 100 letters, digits, spaces or any of _ . : + / = -, not {name!r}."
            )
        text, writer = (instructions, None) if isinstance(instructions, str) else ("", Instructions(instructions))
        guards, hooks, handoffs = _listed(guards), tuple(map(checked_hook, _listed(hooks))), _others(name, handoffs)
        weights, offered = weights_of(variant), tuple(map(tool, _listed(tools)))
        constraints, checks, servers = _listed(constraints), _listed(checks), servers_of(mcp_servers or ())
        output = None if output_type in (None, str) else OutputType(output_type)
        config = AgentConfig(
            name,
            model,
            next(iter(weights)),
            Sinks(tracer_provider, registry, os.fspath(journal) if journal else None),
            clean("\n\n".join(filter(None, [text, output.instruction if output else ""]))),
            tuple(clean(str(each)) for each in constraints),
            by_name((*offered, *(transfer_tool(each.name, _first_config(each).instructions) for each in handoffs))),
            (*([output.grader] if output else []), *(_check(each, output) for each in checks)),
            output,
            fallback_model,
            servers,
            instructions_of=writer,
            guards=tuple(
                function_grader(each, "guard", lambda task: task.answer, lambda task: task.run) for each in guards
            ),
            hooks=hooks,
            handoffs={each.name: partial(_first_config, each) for each in handoffs},
        )
        self.handoffs = handoffs
        self._router: Router = Router(config, weights, rollback)
        self.name, self.model, self.variant, self.tools = name, model, config.variant, offered
        self._arguments: dict[str, Any] = {"name": name, "model": model, "variant": weights, "tools": offered}
        self._arguments |= {"instructions": instructions, "constraints": constraints, "output_type": output_type}
        self._arguments |= {
            "checks": checks,
            "mcp_servers": servers,
            "fallback_model": fallback_model,
            "rollback": rollback,
        }
        self._arguments |= {"tracer_provider": tracer_provider, "registry": registry, "journal": journal}
        # Only those in use, since a subclass's constructor may not take them.
        self._arguments |= {
            key: each for key, each in {"guards": guards, "hooks": hooks, "handoffs": handoffs}.items() if each
        }

    if not TYPE_CHECKING:  # a type checker would take any misspelt name for an attribute

        def __setattr__(self, name: str, value: Any) -> None:
            arguments = vars(self).get("_arguments", {})
            is_part = name in arguments or (arguments and name == "handoffs" and _are_agents(value))
            if is_part and name in Agent.__annotations__:  # later runs use it
                changed = Agent(**_changed(arguments, {name: value, "journal": self._router.first.sinks.location}))
                self._router, self._arguments, value = changed._router, changed._arguments, getattr(changed, name)
            elif name in arguments and type(self) is Agent:  # a subclass may have its own use for the name
                warnings.warn(f"Setting {name} changes no run. Use agent.replace({name}=...).", stacklevel=2)
            super().__setattr__(name, value)

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed."""
        return type(self)(**_changed(self._arguments, changes))

    async def run(self, task: str, **options: Unpack[RunOptions]) -> Result:
        """A task that fails is a result, not an exception. Cancellation is recorded, and then propagates."""
        job = new_job(task, **options)
        with Watch().over_this_task():
            return await run_job(await self._router.route_async(job), job)

    def run_sync(self, task: str, **options: Unpack[RunOptions]) -> Result:
        return run_to_end(self.run(task, **options))

    def stream(self, task: str, **options: Unpack[RunOptions]) -> AsyncGenerator[Item, None]:
        """Pieces of text and events as they come, then the Result. Leaving early cancels the run."""
        job = new_job(task, **options)
        return stream(self._router, job)

    def as_tool(self, **options: Unpack[Options]) -> Tool:
        """For another agent, whose trace, budget, user and `deps` it then shares."""

        async def ask(task: str, context: ToolContext) -> Any:
            last: deque[Event] = deque(maxlen=1)
            result = await self.run(task, deps=context.deps, on_event=last.append)
            if result.outcome == Outcome.FAILURE:
                raise RuntimeError(last[0].note)  # the cause without its quotations, since this goes on a span
            if result.pending:
                raise ToolError(f"{result.cause} It is run {result.run_id}.")
            return (
                result.output
                if result.outcome in (Outcome.SUCCESS, Outcome.UNGRADED)
                else f"[{result.cause}]\n{result.output}"
            )

        deadline = max(each.deadline_seconds or 86_400 for each in self._router.weights)
        usual: Options = {
            "name": re.sub(r"[^A-Za-z0-9_-]", "_", self.name)[:64],
            "description": f"Give a task to the agent {self.name}, with all that it needs to know.",
            "timeout": deadline + 60,  # so that its own deadline comes first, and leaves time to wrap up
        }
        return Tool(ask, **usual | options)

    async def resume(self, run_id: str, **options: Unpack[ResumeOptions]) -> Result:
        """Go on from the run's last event. Nothing that has finished is repeated, and no write is tried twice."""
        with Watch().over_this_task():
            journal, row = await asyncio.to_thread(stored_row, self._router.first, run_id)
            return await resume(await asyncio.to_thread(self._router.route_again, journal, row), run_id, **options)

    def resume_sync(self, run_id: str, **options: Unpack[ResumeOptions]) -> Result:
        return run_to_end(self.resume(run_id, **options))

    def approve(self, run_id: str, *, call: int | None = None) -> None:
        """Allow the calls that a paused run is waiting for, or one of them. `resume` then runs them."""
        decide(self._router.first.sinks, *stored_row(self._router.first, run_id), True, "", call)

    def deny(self, run_id: str, reason: str = "", *, call: int | None = None) -> None:
        """Refuse them. After `resume`, the model reads the reason."""
        decide(self._router.first.sinks, *stored_row(self._router.first, run_id), False, reason, call)


def router_of(agent: Agent) -> Router:
    """The one door from an agent to the runtime. It is no attribute, so that users do not come to rely on it."""
    return agent._router


def _first_config(agent: Agent) -> AgentConfig:
    return agent._router.first


def _are_agents(given: Any) -> bool:
    return all(isinstance(each, Agent) for each in _listed(given))


def _others(name: str, given: Iterable[Agent]) -> tuple[Agent, ...]:
    if not _are_agents(others := _listed(given)):
        raise UsageError("Each of an agent's handoffs must be an Agent.")
    if len({name, *(each.name for each in others)}) <= len(others):
        raise UsageError("Agents that hand off to one another need names of their own: give each a name.")
    return others


def _changed(arguments: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """One variant alone, as in an experiment, has nothing to roll back to."""
    changed, variant = arguments | changes, changes.get("variant", arguments["variant"])
    is_split = isinstance(variant, Mapping) and len(variant) > 1
    if "rollback" not in changes and not (is_split and changed.get("rollback")):
        changed.pop("rollback", None)  # and not False, which a subclass's constructor may not take
    return changed


def _check(function: Callable[..., Any], output: OutputType | None) -> Grader:
    parse = output.parse if output else str
    return function_grader(function, "check", lambda given: parse(given.answer), lambda given: given.run)


def _listed(given: Any) -> tuple[Any, ...]:
    """One constraint, tool or check may stand without a list around it."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,) if given else ()
