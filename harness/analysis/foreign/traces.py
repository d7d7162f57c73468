"""Finds the runs in a trace's spans, which may be incomplete."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from harness.analysis.foreign.operation import Operation
from harness_telemetry.redaction import identifier

_UNNAMED = ("agent", "agent workflow", "langgraph", "strands agents", "")


@dataclass
class Group:
    """The operations of one run, in order. What ran inside a tool is kept apart, by that tool's span."""

    trace_id: str
    root: Operation | None
    own: list[Operation] = field(default_factory=list)
    nested: dict[str, list[Operation]] = field(default_factory=dict)
    guarding: list[Operation] = field(default_factory=list)  # what ran inside a guardrail
    has_gaps: bool = False  # a span's parent has not come

    @property
    def run_id(self) -> str:
        return prefix_of(self.trace_id) + (hashlib.sha256(self.root.id.encode()).hexdigest()[:8] if self.root else "")

    @property
    def all(self) -> list[Operation]:
        return [*filter(None, [self.root]), *self.own]

    @property
    def agent(self) -> str:
        names = (each.name for each in self.all if each.kind in ("run", "part"))
        return agent_name(next((each for each in names if not is_unnamed(each)), ""), self.all[0].service)

    def of_kind(self, kind: str) -> list[Operation]:
        return [each for each in self.own if each.kind == kind]

    @property
    def looks_whole(self) -> bool:
        """Children end, and so are sent, before their root. But batches can overtake one another."""
        models, tools = self.of_kind("model"), [each for each in self.of_kind("tool") if _is_work(each.name)]
        if not (self.root and models) or self.has_gaps:
            return False
        calls = [[call for call in each.reply.calls if _is_work(call.name)] for each in models if each.reply]
        has_failed = any(each.failed for each in self.all if each.kind in ("run", "part"))
        ends_in_calls = (models[-1].reply and calls[-1]) or any(each.started >= models[-1].ended for each in tools)
        is_first = not (models[0].messages and models[0].messages[-1].role == "tool")
        is_balanced = not calls or sum(map(len, calls)) == len(tools)
        return is_first and is_balanced and (has_failed or not ends_in_calls)


def _is_work(tool: str) -> bool:
    """Pydantic AI gives a typed answer as a call."""
    return not tool.startswith("final_result")


def prefix_of(trace_id: str) -> str:
    """Of the ids of all its runs."""
    return hashlib.sha256(trace_id.encode()).hexdigest()[:16]


def is_unnamed(name: str) -> bool:
    return name.lower() in _UNNAMED


def agent_name(name: str, service: str) -> str:
    name = name or ("" if service.startswith("unknown_service") else service)
    return re.sub(r"[^\w .:+/=-]", "_", identifier(name[:1000]))[:100].lstrip(" .:+/=-") or "agent"


def groups_in(trace_id: str, operations: Iterable[Operation]) -> list[Group]:
    by_id = {each.id: each for each in sorted(operations, key=lambda each: (each.started, -each.ended))}
    lines = {each.id: list(_ancestors(each, by_id)) for each in by_id.values() if each.kind != "link"}
    tops = [
        by_id[each] for each in lines if by_id[each].kind == "run" and not any(a.kind != "link" for a in lines[each])
    ]
    groups, rootless = {each.id: Group(trace_id, each) for each in tops}, Group(trace_id, None)
    # A client's instrumentor and a framework's may both have a span for one request. The inner one is kept.
    doubled = {
        above.id for each in lines if by_id[each].kind == "model" for above in lines[each] if above.kind == "model"
    }
    for span_id, line in lines.items():
        operation, top = by_id[span_id], line[-1] if line else by_id[span_id]
        lacks_parent = bool(top.parent_id) and not top.has_remote_parent
        if span_id in groups:
            groups[span_id].has_gaps |= lacks_parent
            continue
        group = next((groups[each.id] for each in line if each.id in groups), None)
        if not group and lacks_parent:
            around = (each for each in tops if each.started <= operation.started <= each.ended)
            group = groups[root.id] if (root := next(around, None)) else rootless
            group.has_gaps = True
        if group and span_id not in doubled:
            tool = next((each for each in reversed(line) if each.kind == "tool"), None)
            beside = group.guarding if any(each.is_a_guard for each in line) else group.own
            (group.nested.setdefault(tool.id, []) if tool else beside).append(operation)
    found = [each for each in groups.values() if _is_an_agents(each)]
    return found + [rootless] * (bool(rootless.of_kind("model")) and _uses_tools(rootless))


def _is_an_agents(group: Group) -> bool:
    """A chain that asked no model, such as a prompt's template, is no agent's run."""
    assert group.root
    has_failed = any(each.failed for each in group.all if each.kind in ("run", "part"))
    return bool(group.of_kind("model")) or (has_failed and "langchain" not in group.root.framework)


def _uses_tools(group: Group) -> bool:
    """Without its root, nothing else tells an agent's work from a program's single request."""
    return bool(group.of_kind("tool") or group.of_kind("part")) or any(e.reply and e.reply.calls for e in group.own)


def _ancestors(operation: Operation, by_id: dict[str, Operation]) -> Iterator[Operation]:
    for _ in range(200):  # deeper is a circle
        if not (parent := by_id.get(operation.parent_id)):
            return
        yield (operation := parent)
