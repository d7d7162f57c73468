"""What the model is told about parameters, in forms that providers accept."""

import json
import math
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict, Unpack

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, RootModel
from typing_extensions import Doc

from harness import tool
from support.provider import call
from support.watched import watch


def taking(hint, *default, docstring="Do it."):
    def job(value):
        return repr(value)

    job.__annotations__, job.__defaults__, job.__doc__ = {"value": hint}, default, docstring
    return job


class Attribute(BaseModel):
    city: str = Field(alias="town")
    """The note."""


class Inherited(Attribute):
    pass


class Documented(BaseModel):
    """A place.

    Attributes:
        city: The note.
    """

    city: str


class Plain(BaseModel):
    city: Annotated[str, "The note."]


@dataclass
class Data:
    city: str
    """The note."""


@dataclass
class Metadata:
    city: str = field(metadata={"description": "The note."})


class Keys(TypedDict):
    city: str
    """The note."""
    nights: NotRequired[Annotated[int, "How long."]]


@pytest.mark.parametrize(
    "function",
    [
        taking(Annotated[str, "The note."]),
        taking(Annotated[str, "The note."] | None),
        taking(Annotated[str, Doc("The note.")]),
        taking(list[Annotated[str, Field(description="The note.")]]),
        taking(str, Field("a", description="The note.")),
        taking(str, docstring="Do it.\n\nKeyword Args:\n    value: The note."),
        taking(str, docstring="Do it.\n\nArgs:\n    value: The note.\n\nKeyword Args:\n    other: Another."),
        taking(str, docstring="Do it.\n\nParameters\n----------\nother, value : str\n    The note."),
        *map(taking, (Attribute, Inherited, Documented, Plain, Data, Metadata, Keys, list[Keys] | None)),
    ],
)
def test_what_is_said_about_a_parameter_is_in_the_schema(function):
    assert '"description": "The note."' in json.dumps(tool(function).spec.parameters)


async def test_a_field_as_the_default_gives_its_default(called):
    assert (await called(taking(list[int], Field(default_factory=list, description="Some.")))).text == "[]"


async def test_unpacked_keywords_are_parameters(called):
    def stay(guest: str, **options: Unpack[Keys]):
        """Book a stay."""
        return options

    run = await called(stay, {"guest": "Al", "city": "Oslo"})
    assert run.offered["parameters"]["required"] == ["guest", "city"]
    assert [each.get("description") for each in run.properties.values()] == [None, "The note.", "How long."]
    assert json.loads(run.text) == {"city": "Oslo"}


def test_a_callable_object_is_described_by_its_class():
    class Clock:
        """Tell the time."""

        def __call__(self): ...

    assert tool(Clock()).spec.description == "Tell the time."


class Spot(NamedTuple):
    name: str
    height: float


@pytest.mark.parametrize(
    ("hint", "sent", "got"),
    [
        (tuple[float, float], [1.5, 2], "(1.5, 2.0)"),
        (list[tuple[str, int]] | None, [["a", 1]], "[('a', 1)]"),
        (Spot, ["top", 8], "Spot(name='top', height=8.0)"),
        (tuple[()], [], "()"),
        (set[int], [1], "{1}"),
        (Literal["only"], "only", "'only'"),
        (RootModel[list[int]], [1], "RootModel[list[int]](root=[1])"),
    ],
)
async def test_types_are_offered_in_forms_that_providers_accept(called, hint, sent, got):
    def check(node):
        assert not node.keys() & {"prefixItems", "const", "uniqueItems"}
        assert node.get("type") != "array" or "items" in node
        return node

    run = await called(taking(hint), {"value": sent})
    Draft202012Validator(json.loads(json.dumps(run.offered["parameters"]), object_hook=check)).validate({"value": sent})
    assert (run.text, run.call.repairs) == (got, 0)


def test_a_default_that_json_lacks_is_left_out():
    assert tool(taking(float, math.inf)).spec.parameters["properties"] == {"value": {"type": "number"}}


@pytest.mark.parametrize(
    ("name", "sent"),
    [("math.factorial", "math_factorial"), ("two words", "two_words"), ("3d.draw", "_3d_draw"), ("x" * 65, "x" * 64)],
)
async def test_a_name_is_mapped_for_the_wire(called, name, sent):
    run = await called(tool(taking(int), name=name), {"value": 1})
    assert (run.offered["name"], run.text) == (sent, "1")


@pytest.mark.parametrize(
    "declare",
    [
        lambda job: tool(job, fallback="Say \ud83e."),
        lambda job: tool(job, description="Do \ud83e.", examples=[{"value": "\ud83e"}, "\ud83e"]),
        lambda job: tool(job, parameters={"properties": {"\ud83e": {"enum": ["\ud83e"], "default": {1}}}}),
        lambda job: tool(taking(Annotated[str, "\ud83e"], "a"), fallback=job),
        lambda job: tool(taking(str, Field("a", description="\ud83e"))),
    ],
)
async def test_half_a_surrogate_pair_in_a_declaration_is_spelt_out(serve, agent_on, declare):
    def job(*_):
        """Fail."""
        raise OSError

    provider = serve(call("job"), "done")
    run = await watch(agent_on(provider, tools=[declare(job)]))
    assert (run.result.output, run.result.reason) == ("done", "answered")
    assert "\\\\ud83e" in json.dumps(provider.requests[-1])
