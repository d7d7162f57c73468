"""What the program decides, the model can neither see nor set."""

import functools
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Annotated, NewType, Optional

import pytest
from pydantic import BaseModel
from pydantic.json_schema import SkipJsonSchema

from harness import Agent, ToolContext, UsageError, tool
from harness.testing import ScriptedModel, call

FORGED = {"run_id": "r", "step": 1, "user": "mallory", "deps": None, "idempotency_key": "k"}


class Mine(ToolContext):
    pass


@dataclass(frozen=True)
class Needy(ToolContext):
    branch: str


class InModel(BaseModel):
    context: SkipJsonSchema[ToolContext | None] = None


@dataclass
class InDataclass:
    context: ToolContext


def taking(hint):
    def whose(context=None):
        """Name the user."""
        return context.user

    whose.__annotations__ = {"context": hint}
    return whose


def decorated(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


async def answers(function, *calls):
    told = []

    def model(prompt):
        told[:] = prompt.results
        return "Done." if told else calls

    await Agent(ScriptedModel(model), tools=[function]).run("Go.", user="u-1")
    return told


@pytest.mark.parametrize("wrap", [tool, decorated, partial])
@pytest.mark.parametrize(
    "hint",
    [
        ToolContext | None,
        Optional["ToolContext"],
        Annotated[ToolContext, "Who asks."],
        Annotated[Mine | None, "Who asks."] | None,
        "ToolContext | None",
        Mine,
        NewType("Caller", ToolContext),
    ],
)
async def test_a_context_in_any_spelling_is_the_harnesss(hint, wrap):
    whose = tool(wrap(taking(hint)))
    assert whose.spec.parameters == {"type": "object", "properties": {}}
    plain, forged = await answers(whose, call("whose"), call("whose", context=FORGED))
    assert plain == "u-1"
    assert 'no parameter "context"' in forged


@pytest.mark.parametrize("hint", [InModel, InDataclass, list[ToolContext], dict[str, InModel], Needy])
def test_a_context_that_cannot_be_filled_in_is_refused(hint):
    with pytest.raises(UsageError, match=r"ToolContext inside|cannot fill in Needy"):
        tool(taking(hint))


def invoices(branch: str, month: str, year: int = 2030) -> str:
    """List invoices."""
    return f"{branch} {month} {year}"


class Books:
    def invoices(self, branch: str, month: str, year: int = 2030) -> str:
        """List invoices."""
        return invoices(branch, month, year)

    northern = partialmethod(invoices, branch="north", year=2031)


class NorthernBooks(Books):
    __call__ = partialmethod(Books.invoices, branch="north", year=2031)


@pytest.mark.parametrize(
    "fixed",
    [
        partial(invoices, branch="north", year=2031),
        partial(decorated(partial(invoices, "north")), year=2031),
        partial(partial(invoices, branch="south", year=2031), branch="north"),
        functools.update_wrapper(partial(invoices, "north", year=2031), invoices),
        decorated(partial(invoices, branch="north", year=2031)),
        Books().northern,
        NorthernBooks(),
        partial(NorthernBooks()),
        NorthernBooks().__call__,
    ],
)
async def test_a_fixed_argument_is_hidden_from_the_model_and_shown_to_the_rule(fixed):
    seen = []
    declared = tool(fixed, name="get", approval=lambda branch, month, year: seen.append((branch, month, year)))
    assert (list(declared.spec.parameters["properties"]), declared.spec.description) == (["month"], "List invoices.")
    plain, forged = await answers(declared, call("get", month="May"), call("get", month="May", branch="south"))
    assert (plain, seen) == ("north May 2031", [("north", "May", 2031)])
    assert 'no parameter "branch"' in forged


async def test_a_partial_has_its_functions_name_and_answers_to_partial_too():
    calls = call("invoices", month="May"), call("partial", month="June")
    assert await answers(partial(invoices, "north"), *calls) == ["north May 2030", "north June 2030"]


@pytest.mark.parametrize("name", ["invoices", "partial"])
async def test_a_partial_of_a_tool_still_needs_its_approval(name):
    northern = partial(tool(invoices, approval=True), branch="north")
    assert (await Agent(ScriptedModel(call(name, month="May")), tools=[northern]).run("Go.")).outcome == "paused"


async def test_a_rule_that_gives_an_awaitable_asks_for_approval_and_says_so():
    async def never():
        return False

    agent = Agent(
        ScriptedModel(call("invoices", branch="a", month="b")), tools=tool(invoices, approval=lambda: never())
    )
    with pytest.warns(UserWarning, match="awaitable"):
        assert (await agent.run("Go.")).outcome == "paused"
