"""Tools whose names would clash on the wire."""

from functools import partial

from harness import Agent, tool
from harness.testing import ScriptedModel, call
from support.watched import watch


def saying(name, **options):
    return tool(lambda: name, name=name, description="Say it.", **options)


async def results(tools, *calls):
    run = await watch(Agent(ScriptedModel(calls, "Done."), tools=tools))
    return [each.messages[0].text for each in run.of("execute_tool")]


async def test_each_name_reaches_its_own_tool():
    names = ["a.b", "a_b", "a/b", "3d.draw", "天气", "时间", "x" * 64 + "1", "x" * 64 + "2"]
    assert await results(map(saying, names), *map(call, names)) == names


async def test_a_fallback_is_found_by_its_declared_name():
    broken = tool(lambda: 1 / 0, name="broken", description="Fail.", fallback="a.b")
    assert (await results([broken, saying("a.b"), saying("a_b")], call("broken")))[-1] == "a.b"


async def test_a_partial_beside_its_function_is_named_partial():
    def greet(name: str) -> str:
        """Greet."""
        return name

    assert await results([greet, partial(greet, "Al")], call("greet", name="Bo"), call("partial")) == ["Bo", "Al"]
