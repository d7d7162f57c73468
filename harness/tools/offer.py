"""An agent's tools, each under a name of its own."""

from collections import Counter
from collections.abc import Sequence
from copy import copy

from msgspec import structs

from harness.errors import UsageError, suggest
from harness.tools.declare import Tool
from harness.tools.names import distinct_name


def by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Of tools whose names clash, the one that was given that very name keeps it."""
    tools = list({id(each): each for each in tools}.values())
    uses = Counter(each.name for each in tools)
    names = [each.name if uses[each.name] == 1 else _other_name(each) for each in tools]
    wire_names = {each.declared_name: name for each, name in zip(tools, names, strict=True)}
    named: dict[str, Tool] = {}
    for each, name in zip(tools, names, strict=True):
        if name in named:
            raise UsageError(f"Two tools are named {each.declared_name}. Give one of them another name=.")
        fallback = each.fallback
        if isinstance(fallback, str) and fallback not in names:
            fallback = wire_names.get(fallback) or next((one.name for one in tools if one.alias == fallback), fallback)
        named[name] = each if (name, fallback) == (each.name, each.fallback) else _changed(each, name, fallback)
    return named


def only(tools: dict[str, Tool], names: Sequence[str], are_all_known: bool = True) -> dict[str, Tool]:
    """Those with these names. A tool that is left out is no other's fallback either."""
    known = {each.declared_name: name for name, each in tools.items()} | {name: name for name in tools}
    if are_all_known and (unknown := [name for name in names if name not in known]):
        advice = suggest(unknown[0], tools) if tools else "It has no tools."
        raise UsageError(f"The agent has no tool {unknown[0]!r}. {advice}")
    kept = {known.get(name) for name in names}
    withheld = {name: each for name, each in tools.items() if name not in kept}
    return {name: _without(each, withheld) for name, each in tools.items() if name in kept}


def _without(tool: Tool, withheld: dict[str, Tool]) -> Tool:
    other = tool.fallback
    if isinstance(other, Tool):
        is_withheld = any(each.function == other.function for each in withheld.values())
    else:
        is_withheld = other in withheld
    return _changed(tool, tool.name, None) if is_withheld else tool


def _other_name(tool: Tool) -> str:
    return tool.alias or (tool.name if tool.name == tool.declared_name else distinct_name(tool.declared_name))


def _changed(tool: Tool, name: str, fallback: Tool | str | None) -> Tool:
    tool = copy(tool)
    tool.name, tool.spec, tool.fallback = name, structs.replace(tool.spec, name=name), fallback
    return tool
