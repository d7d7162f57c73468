"""From a Python function to the schema that the model reads, and from its arguments back to Python values."""

import functools
import json
from datetime import date
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from harness import Agent, UsageError, tool
from harness.testing import ScriptedModel
from support.provider import call


class Seat(Enum):
    AISLE = "aisle"
    WINDOW = "window"


class Trip(BaseModel):
    city: str = Field(description="Where to go.")
    nights: int = Field(1, ge=1)


def book(trip: Trip) -> str:
    """Book a trip."""
    return f"{trip.nights} nights in {trip.city}"


def search(query: str, limit: Annotated[int, Field(le=50)] = 5, order: Literal["new", "old"] = "new") -> str:
    """Search the archive.

    Args:
        query: Words to look for.
        limit: The most hits to return.
    """
    return f"{query} {limit} {order}"


@pytest.fixture
def use(serve, agent_on):
    """Has the model call a tool once; gives what the model was offered, and what it read back."""

    async def run(function, arguments=None):
        provider = serve(lambda r: "done" if r.results else call(r["tools"][0]["function"]["name"], arguments))
        await agent_on(provider, tools=[function]).run("Go.")
        return provider.requests[0]["tools"][0]["function"], provider.requests[1].results[0]

    return run


async def test_the_schema_comes_from_hints_and_docstring(use):
    offered, result = await use(search, {"query": "owls"})
    properties = offered["parameters"]["properties"]
    assert (offered["name"], offered["description"], result) == ("search", "Search the archive.", "owls 5 new")
    assert offered["parameters"]["required"] == ["query"]
    assert properties["query"] == {"type": "string", "description": "Words to look for."}
    assert properties["limit"].items() >= {"maximum": 50, "description": "The most hits to return."}.items()
    assert properties["order"]["enum"] == ["new", "old"]


@pytest.mark.parametrize(
    "docstring",
    ["Look up.\n\n:param key: The key.", "Look up.\n\nParameters\n----------\nkey : str\n    The key."],
    ids=["sphinx", "numpy"],
)
async def test_other_docstring_styles_are_read(use, docstring):
    def lookup(key: str): ...

    lookup.__doc__ = docstring
    offered, _ = await use(lookup, {"key": "k"})
    assert offered["parameters"]["properties"]["key"]["description"] == "The key."


async def test_one_pydantic_parameter_is_the_whole_schema(use):
    offered, result = await use(book, {"city": "Oslo", "nights": 2})
    assert offered["parameters"]["required"] == ["city"]
    assert offered["parameters"]["properties"]["city"]["description"] == "Where to go."
    assert result == "2 nights in Oslo"


async def test_a_recursive_model_is_still_an_object_at_the_top(use):
    class Tree(BaseModel):
        children: list["Tree"] = []

    def count(tree: Tree) -> int:
        """Count the nodes."""
        return 1 + sum(map(count, tree.children))

    offered, result = await use(count, {"children": [{}, {}]})
    assert (offered["parameters"]["type"], result) == ("object", "3")


async def test_arguments_arrive_as_the_declared_types(use):
    def plan(day: date, seat: Seat, trips: "list[Trip]", count: int) -> str:
        """Plan a day."""
        return f"{day.year} {seat.name} {trips[0].nights} {count + 1}"

    _, result = await use(plan, {"day": "2030-01-02", "seat": "aisle", "trips": [{"city": "Oslo"}], "count": "3"})
    assert result == "2030 AISLE 1 4"


@pytest.mark.filterwarnings("error::UserWarning")
async def test_parameters_may_have_any_name_and_kind(use):
    def odd(title: str, /, schema: str, model_config: str, _hidden: str, *, json: str = "e") -> str:
        """Join the parts."""
        return title + schema + model_config + _hidden + json

    offered, result = await use(odd, {"title": "a", "schema": "b", "model_config": "c", "_hidden": "d"})
    assert list(offered["parameters"]["properties"]) == ["title", "schema", "model_config", "_hidden", "json"]
    assert result == "abcde"


@pytest.mark.parametrize(
    ("function", "arguments", "named"),
    [
        (search, {}, "query"),
        (search, {"query": "x", "limit": 99}, "limit"),
        (search, {"query": "x", "order": "best"}, "'new' or 'old'"),
        (search, {"query": "x", "limt": 3}, "limt"),
        (book, {"city": "Oslo", "nights": 0}, "nights"),
    ],
)
async def test_bad_arguments_are_named_to_the_model(use, function, arguments, named):
    _, result = await use(function, arguments)
    assert named in result
    assert "pydantic.dev" not in result


class Shelf:
    async def fetch(self, key: str) -> str:
        """Fetch a key."""
        return f"got {key}"

    async def __call__(self, key: str) -> str:
        return await self.fetch(key)


@functools.wraps(Shelf().fetch)
def behind_a_sync_decorator(**arguments):
    return Shelf().fetch(**arguments)


@pytest.mark.parametrize(
    "function",
    [Shelf().fetch, Shelf(), functools.partial(Shelf.fetch, Shelf()), behind_a_sync_decorator],
    ids=["method", "object", "partial", "decorated"],
)
async def test_any_callable_can_be_a_tool(use, function):
    offered, result = await use(tool(function, name="get", description="Get it."), {"key": "k"})
    assert (offered["name"], offered["description"], result) == ("get", "Get it.", "got k")


async def test_examples_reach_the_model(serve, agent_on):
    provider = serve("done")
    await agent_on(provider, tools=[tool(search, examples=[{"query": "barn owls"}])]).run("Go.")
    assert "barn owls" in json.dumps(provider.requests[0])


def test_a_tool_stays_callable():
    assert tool(search)("owls", order="old") == tool(idempotent=True)(search)("owls", 5, "old") == "owls 5 old"


def test_a_missing_description_gets_a_warning():
    def bare(key: str): ...

    with pytest.warns(UserWarning, match="bare"):
        tool(bare)


def takes_a_shelf(shelf: Shelf):
    """No JSON can be a Shelf."""


def takes_a_typo(trip: "Trpi"):  # noqa: F821
    """The hint names nothing."""


@pytest.mark.parametrize(
    ("tools", "named"),
    [
        (lambda: [search, tool(book, name="search")], "search"),
        (lambda: [tool(search, name=" ")], "name="),
        (lambda: [lambda: 1], "name="),
        (lambda: [tool(search, timeout=0)], "timeout"),
        (lambda: [tool(search, max_result_tokens=0)], "max_result_tokens"),
        (lambda: [takes_a_shelf], "takes_a_shelf"),
        (lambda: [takes_a_typo], "Trpi"),
        (lambda: ["search"], "search"),
    ],
)
def test_misuse_is_refused_at_construction(tools, named):
    with pytest.raises(UsageError, match=named):
        Agent(ScriptedModel("done"), tools=tools())
