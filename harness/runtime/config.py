"""An agent's parts, checked and put together once for all its runs."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from msgspec import structs

from harness.context.inject import guide
from harness.control.graders import Grader
from harness.control.judge import Rubric
from harness.control.output_type import OutputType
from harness.control.suite_graders import graders_of
from harness.errors import UsageError
from harness.hooks import Hook
from harness.model.model import Model, changed
from harness.model.tokens import Counter
from harness.model.wires.chat import wire_tool
from harness.runtime.fingerprint import digest
from harness.runtime.instructions import Instructions
from harness.state.suite_row import SuiteRow
from harness.tools.declare import Tool
from harness.tools.mcp.server import McpServer
from harness.tools.offer import only
from harness.variant import INSTRUCTIONS_DIGEST, Variant, recorded_as
from harness_telemetry.events import Started
from harness_telemetry.lazy import lazy
from harness_telemetry.messages import Message, ToolSpec
from harness_telemetry.redaction import clean
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import Labels


@dataclass(frozen=True)
class AgentConfig:
    name: str
    model: Model
    variant: Variant
    sinks: Sinks
    instructions: str = ""
    constraints: tuple[str, ...] = ()
    tools: dict[str, Tool] = field(default_factory=dict)
    graders: tuple[Grader, ...] = ()
    output: OutputType | None = None
    fallback_model: Model | None = None
    mcp_servers: tuple[McpServer, ...] = ()  # those whose tools are not among `tools` yet
    wrap_tool: Callable[[Tool], Tool] | None = None  # for injected faults, and for forks that must not write
    judge: Model | None = None  # for a suite's rubrics, in place of the agent's own model
    displaced: dict[str, Any] = field(default_factory=dict)  # the agent's own parts, where the variant has others
    instructions_of: Instructions | None = None  # which writes them for each run
    guards: tuple[Grader, ...] = ()
    hooks: tuple[Hook, ...] = ()
    handoffs: Mapping[str, Callable[[], "AgentConfig"]] = field(default_factory=dict)  # late, so that circles can close
    is_playback: bool = False

    @lazy
    def fingerprint(self) -> str:
        """The variant's own, then a hash of the rest. Empty while MCP servers have yet to list their tools."""
        if self.mcp_servers:
            return ""
        models, specs = filter(None, (self.model, self.fallback_model)), (each.spec for each in self.tools.values())
        instructions = self.instructions + (self.instructions_of.version if self.instructions_of else "")
        return self.variant.fingerprint + digest(instructions, self.constraints, models, specs)

    @lazy
    def deps_type(self) -> Any:
        """As the first tool to say declares it, here or in an agent that can be handed to."""
        configs = [self] if self.is_playback else self._reachable()
        return next((tool.deps_type for each in configs for tool in each.tools.values() if tool.deps_type), None)

    def within_reach(self, name: str) -> "AgentConfig | None":
        return (
            self.handoffs[name]()
            if name in self.handoffs
            else next((e for e in self._reachable() if e.name == name), None)
        )

    def tool_within_reach(self, name: str) -> Tool | None:
        return next((each.tools[name] for each in self._reachable() if name in each.tools), None)

    def _reachable(self) -> list["AgentConfig"]:
        found: list[AgentConfig] = [self]
        for config in found:
            names = {each.name for each in found}
            found += [other() for name, other in config.handoffs.items() if name not in names]
        return found

    @lazy
    def callable_tools(self) -> dict[str, Tool]:
        return {name: self.wrap_tool(each) for name, each in self.tools.items()} if self.wrap_tool else self.tools

    def under(self, variant: Variant) -> Self:
        """The same agent under another variant, with nothing left of this one's changes."""
        own, parts = self.own, dict[str, Any]()
        if variant.instructions is not None:
            parts |= {"instructions": self._with_output(clean(variant.instructions)), "instructions_of": None}
        try:
            if (model := changed(own.model, variant.model, variant.base_url, variant.temperature)) is not own.model:
                parts["model"] = model
            if variant.tools is not None:
                parts["tools"] = only(own.tools, variant.tools, are_all_known=not self.mcp_servers)
        except UsageError as error:
            raise UsageError(f"Variant {variant.name}: {error}") from None
        return replace(own, variant=variant, displaced={name: getattr(own, name) for name in parts}, **parts)

    @property
    def own(self) -> Self:
        """With the instructions, the model and the tools that the agent itself was given."""
        return replace(self, displaced={}, **self.displaced) if self.displaced else self

    def with_listed(self, listed: dict[str, Tool]) -> Self:
        """With its MCP servers' tools. Raises UsageError if the variant names a tool that is still unknown."""
        if self.variant.tools is None:
            return replace(self, tools=self.tools | listed, mcp_servers=())
        every = self.own.tools | self.tools | listed
        displaced = self.displaced | {"tools": every}
        return replace(self, tools=only(every, self.variant.tools), mcp_servers=(), displaced=displaced)

    def recorded_variant(self, start: Started) -> Variant:
        """The variant of a run, from a start that has its content."""
        values = dict(start.policy or {})
        if recorded := values.pop(INSTRUCTIONS_DIGEST, None):
            text = start.instructions.removesuffix(self.output.instruction if self.output else "")
            text = text.removesuffix("\n\n") if self.output else text
            is_todays = recorded == self.variant.policy.get(INSTRUCTIONS_DIGEST)  # which has no secret redacted
            values["instructions"] = self.variant.instructions if is_todays else text
        if values.get("tools") and not self.mcp_servers:  # a run goes on without a tool that its agent has lost
            known = {name for each in self.own.tools.values() for name in (each.name, each.declared_name)}
            values["tools"] = known.intersection(values["tools"])
        return recorded_as(values)

    def declare_metrics(self) -> None:
        """Series exist at 0 from now on, so that a scrape before the first run lets Prometheus see that run."""
        self.sinks.metrics.declare(Labels(self.name, self.variant.name, "live"), self.tools)

    def graded(self, case: SuiteRow | None) -> Self:
        """With the graders that a suite's row asks for. Raises UsageError if one cannot be loaded."""
        if not case:
            return self
        judge = self.judge or self.own.model  # a variant must not choose who grades it
        added = (each.on(judge, self.variant) if isinstance(each, Rubric) else each for each in graders_of(case))
        return replace(self, graders=(*self.graders, *added))

    def start(self, counter: Counter) -> Started:
        if counter not in self._starts:
            self._starts[counter] = self._start(counter)
        return structs.replace(self._starts[counter], window=self.model.window_under(self.variant))

    def start_with(self, instructions: str, counter: Counter) -> Started:
        """For a run that brings its own instructions. They are part of its task, so the fingerprint stays."""
        event, text = self.start(counter), self._with_output(instructions)
        added = event.guide.lstrip("\n")
        added = f"\n\n{added}" if added and text else added
        system = Message("system", text + added, tokens=counter.message(text + added)) if text + added else None
        return structs.replace(event, system=system, guide=added, own_instructions=True)

    def _with_output(self, instructions: str) -> str:
        if not self.output or self.output.instruction in instructions:
            return instructions
        return "\n\n".join(filter(None, [instructions, self.output.instruction]))

    @lazy
    def _starts(self) -> dict[Counter, Started]:
        return {}

    def _start(self, counter: Counter) -> Started:
        specs = tuple(map(self._spec, self.tools.values()))
        added = guide(self.variant, specs, self.constraints)
        added = f"\n\n{added}" if added and self.instructions else added
        system = self.instructions + added
        return Started(
            model=self.model.name,
            provider=self.model.provider,
            max_tokens=self.model.max_tokens or 0,
            tool_tokens=counter.text(json.dumps(list(map(wire_tool, specs)), ensure_ascii=False)) if specs else 0,
            policy=self.variant.policy,
            fingerprint=self.fingerprint,
            system=Message("system", system, tokens=counter.message(system)) if system else None,
            guide=added,
            tools=specs,
            constraints=self.constraints,
        )

    def _spec(self, tool: Tool) -> ToolSpec:
        other = self.tools.get(tool.fallback) if isinstance(tool.fallback, str) else tool.fallback
        return structs.replace(tool.spec, fallback=other.name) if other else tool.spec
