"""Ways to change a setup. `times` makes a fault pass after so many calls; `when` picks calls by their arguments."""

import asyncio
import functools
import inspect
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from benchmarks.scenarios.model import Policy
from benchmarks.scenarios.scenario import Change, Setup
from harness import Tool
from harness.testing import Fault, Prompt, ScriptedCall


def both(*changes: Change) -> Change:
    return lambda setup: functools.reduce(lambda so_far, change: change(so_far), changes, setup)


def graded(*checks: Callable[[str], Any], **row: str) -> Change:
    """Replaces the grading. With no arguments, there is none."""
    return lambda setup: replace(setup, checks=checks, row=row or None)


# Tools


def rewired(
    name: str, behaviour: Callable[..., Any], times: int | None = None, when: Mapping[str, Any] | None = None
) -> Change:
    """The tool keeps its description, and does `behaviour(real)`, where `real()` gives its usual result."""

    def rewire(tool: Tool) -> Tool:
        count = itertools.count()

        @functools.wraps(tool.function)
        async def function(*context: Any, **arguments: Any) -> Any:
            real = functools.partial(tool.function, *context, **arguments)
            is_hit = (when or {}).items() <= arguments.items() and (times is None or next(count) < times)
            result = behaviour(real) if is_hit else real()
            while inspect.isawaitable(result):
                result = await result
            return result

        return Tool(function, **tool.options)

    return _of_tool(name, rewire)


def returns(name: str, result: Any, **which: Any) -> Change:
    return rewired(name, lambda real: result, **which)


def alters(name: str, edit: Callable[[Any], Any], **which: Any) -> Change:
    """The tool returns `edit(its usual result)`."""

    async def behaviour(real: Callable[[], Any]) -> Any:
        result = real()
        return edit(await result if inspect.isawaitable(result) else result)

    return rewired(name, behaviour, **which)


def raises(name: str, error: Exception, **which: Any) -> Change:
    def behaviour(real: Callable[[], Any]) -> None:
        raise error.with_traceback(None)

    return rewired(name, behaviour, **which)


def delays(name: str, seconds: float, **which: Any) -> Change:
    async def behaviour(real: Callable[[], Any]) -> Any:
        await asyncio.sleep(seconds)
        return real()

    return rewired(name, behaviour, **which)


def _of_tool(name: str, edit: Callable[[Tool], Tool]) -> Change:
    def change(setup: Setup) -> Setup:
        tools = {each.name: each for each in setup.tools}
        return replace(setup, tools=list((tools | {name: edit(tools[name])}).values()))

    return change


# The harness


def knobs(**values: Any) -> Change:
    """Of the variant."""
    return lambda setup: replace(setup, knobs={**setup.knobs, **values})


def limits(**values: int | None) -> Change:
    """The model's `context_window` or `max_tokens`."""
    return lambda setup: replace(setup, **values)


def options(name: str, **values: Any) -> Change:
    """Of a tool's declaration, such as `timeout`, `polling` or `max_result_tokens`."""
    return _of_tool(name, lambda tool: Tool(tool, **values))


# The model


def acts(policy: Policy) -> Change:
    return lambda setup: replace(setup, policy=policy)


def habits(**values: Any) -> Change:
    return lambda setup: replace(setup, habits=replace(setup.habits, **values))


def sends(tool: str, /, **arguments: Any) -> Change:
    return _habit("sends", tool, arguments)


def misreads(tool: str, pattern: str) -> Change:
    return _habit("misreads", tool, pattern)


def skips(tool: str, assumed: str) -> Change:
    return _habit("skips", tool, assumed)


def detour(aside: ScriptedCall, before: str) -> Change:
    """The model makes a call that it does not need, before its first to the tool `before`."""
    return _habit("detours", before, aside)


def _habit(kind: str, tool: str, value: Any) -> Change:
    return lambda setup: habits(**{kind: {**getattr(setup.habits, kind), tool: value}})(setup)


# The provider


def outage(status: int, message: str = "Service unavailable", after: int = 0, times: int | None = None) -> Change:
    """Refuses the requests that hold at least `after` results."""

    def change(setup: Setup) -> Setup:
        count = itertools.count()

        async def provider(prompt: Prompt) -> Fault | None:
            if len(prompt.results) >= after and (times is None or next(count) < times):
                return Fault(status, message)
            return setup.provider and await setup.provider(prompt)

        return replace(setup, provider=provider)

    return change


def lags(seconds: float, after: int = 0) -> Change:
    def change(setup: Setup) -> Setup:
        async def provider(prompt: Prompt) -> Fault | None:
            await asyncio.sleep(seconds if len(prompt.results) >= after else 0)
            return setup.provider and await setup.provider(prompt)

        return replace(setup, provider=provider)

    return change
