"""Hands a run to another agent, which goes on with the same context, policy and trace."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from msgspec import structs

from harness.context.reader import READER
from harness.control.graders import RunView
from harness.errors import UsageError
from harness.model.tokens import Counter
from harness.runtime.config import AgentConfig
from harness.runtime.instructions import InstructionsFailed
from harness.runtime.job import Job
from harness.state import State
from harness.state.suite_row import values_of
from harness.tools.declare import Tool
from harness.tools.mcp.toolbox import StartFailure, Toolbox
from harness.tools.names import wire_name
from harness_telemetry.events import HandedOff, Instructed, Started
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import sentence


def transfer_tool(name: str, instructions: str) -> Tool:
    about = f' That agent was told: "{sentence(instructions, 200)}"' if instructions else ""
    tool = Tool(
        lambda _: f"Handed over. You are now the agent {name}. Go on with the user's request.",
        name=wire_name(f"transfer_to_{name}"),
        description=f"Transfer the user to the {name} agent.{about}",
        parameters={"type": "object", "properties": {}},
        idempotent=True,
        threaded=False,
    )
    tool.spec = structs.replace(tool.spec, handoff=name)
    return tool


async def with_mcp_tools(config: AgentConfig, toolbox: Toolbox) -> AgentConfig:
    if not config.mcp_servers:
        return config
    listed = await toolbox.open(config.mcp_servers, {*config.own.tools, READER.name})
    try:
        return config.with_listed(listed)
    except UsageError as error:
        raise StartFailure(f"Variant {config.variant.name}: {error}") from None


async def instructed_start(config: AgentConfig, job: Job, state: State, counter: Counter) -> tuple[Started, Instructed]:
    assert config.instructions_of
    view = RunView(job.run_id, job.user, job.task, job.deps, values_of(job.case), state)
    text, event = await config.instructions_of.write(view)
    start = config.start(counter) if event.error else config.start_with(text, counter)
    return structs.replace(start, instructed_by=config.instructions_of.version), event


@dataclass
class Handoffs:
    entry: AgentConfig  # the agent that was given the task
    job: Job
    state: State
    recorder: Recorder
    counter: Counter
    new_toolbox: Callable[[], Toolbox]

    async def to(self, name: str, source: AgentConfig, cause: str) -> AgentConfig:
        """The source, if no agent of that name is within reach any more."""
        is_back = name == self.entry.name and not source.is_playback  # with this run's variant
        if not (found := self.entry if is_back else source.within_reach(name)):
            return source
        entry, target = self.entry, await with_mcp_tools(found, self.new_toolbox()) if found.mcp_servers else found
        graders = (
            *(e for e in target.graders if e.source != "grade"),
            *(e for e in entry.graders if e.source == "grade"),
        )
        target = replace(target, variant=entry.variant, sinks=entry.sinks, graders=graders, wrap_tool=entry.wrap_tool)
        with self.recorder.scope(HandedOff(source=source.name, target=name, cause=cause)) as event:
            event.note = (
                f"{source.name} handed the task to {name}." if cause == "call" else f"{name} has the conversation."
            )
            start, own = await self._start_of(target, cause), self.state.start
            kept = ("user", "tags", "conversation", "launch", "case", "private", "has_deps", "lacks_deps")
            event.start = structs.replace(start, resumed=True, **{each: getattr(own, each) for each in kept})
        return target

    async def _start_of(self, target: AgentConfig, cause: str) -> Started:
        first, handed = self.state.first_start, self.state.handed_start
        if target.name == self.entry.name and first.own_instructions:
            return self._as_before(target, first)
        if not target.instructions_of:
            return target.start(self.counter)
        if cause == "kept" and handed and handed.instructed_by:  # the run is resumed or forked
            return self._as_before(target, handed)
        start, written = await instructed_start(target, self.job, self.state, self.counter)
        self.recorder.record(written)
        if written.error:
            raise InstructionsFailed(written.note)
        return start

    def _as_before(self, target: AgentConfig, earlier: Started) -> Started:
        start = target.start_with(earlier.instructions, self.counter)
        return structs.replace(start, instructed_by=earlier.instructed_by)
