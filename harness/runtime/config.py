"""An agent's parts, checked and put together once for all its runs."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from msgspec import structs

from harness.context.inject import guide
from harness.control.graders import Grader
from harness.control.judge import Rubric
from harness.control.output_type import OutputType
from harness.control.suite_graders import graders_of
from harness.model.model import Model
from harness.model.tokens import Counter
from harness.model.wires.chat import wire_tool
from harness.runtime.fingerprint import digest
from harness.state.suite_row import SuiteRow
from harness.tools.declare import Tool
from harness.tools.mcp.server import McpServer
from harness.variant import Variant
from harness_telemetry.events import Started
from harness_telemetry.lazy import lazy
from harness_telemetry.messages import Message, ToolSpec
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

    @lazy
    def fingerprint(self) -> str:
        """The variant's own, then a hash of the rest. Empty while MCP servers have yet to list their tools."""
        if self.mcp_servers:
            return ""
        models, specs = filter(None, (self.model, self.fallback_model)), (each.spec for each in self.tools.values())
        return self.variant.fingerprint + digest(self.instructions, self.constraints, models, specs)

    @lazy
    def callable_tools(self) -> dict[str, Tool]:
        return {name: self.wrap_tool(each) for name, each in self.tools.items()} if self.wrap_tool else self.tools

    def under(self, variant: Variant) -> Self:
        """The same agent under another variant."""
        return replace(self, variant=variant)

    def declare_metrics(self) -> None:
        """Series exist at 0 from now on, so that a scrape before the first run lets Prometheus see that run."""
        self.sinks.metrics.declare(Labels(self.name, self.variant.name, "live"), self.tools)

    def graded(self, case: SuiteRow | None) -> Self:
        """With the graders that a suite's row asks for. Raises UsageError if one cannot be loaded."""
        if not case:
            return self
        judge = self.judge or self.model
        added = (each.on(judge, self.variant) if isinstance(each, Rubric) else each for each in graders_of(case))
        return replace(self, graders=(*self.graders, *added))

    def start(self, counter: Counter) -> Started:
        if counter not in self._starts:
            self._starts[counter] = self._start(counter)
        return structs.replace(self._starts[counter], window=self.model.window_under(self.variant))

    def start_with(self, instructions: str, counter: Counter) -> Started:
        """For a run that brings its own instructions. They are part of its task, so the fingerprint stays."""
        if self.output and self.output.instruction not in instructions:
            instructions = f"{instructions}\n\n{self.output.instruction}"
        event = replace(self, instructions=instructions).start(counter)
        return structs.replace(event, fingerprint=self.fingerprint, own_instructions=True)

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
            policy=self.variant.model_dump(),
            fingerprint=self.fingerprint,
            system=Message("system", system, tokens=counter.message(system)) if system else None,
            guide=added,
            tools=specs,
            constraints=self.constraints,
        )

    def _spec(self, tool: Tool) -> ToolSpec:
        other = self.tools.get(tool.fallback) if isinstance(tool.fallback, str) else tool.fallback
        return structs.replace(tool.spec, fallback=other.name) if other else tool.spec
