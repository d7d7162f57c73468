"""Arguments in the wrong JSON type, and tools that bring their own schema."""

import json
from enum import IntEnum
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, BeforeValidator

from harness import tool
from harness.tools.repair import repaired
from harness.tools.schemas import for_providers, standard


class Level(IntEnum):
    HIGH = 2


class Trip(BaseModel):
    stops: list[str]
    nights: int = 1


def taking(hint, *default):
    def job(value, other: int = 0):
        """Do it."""
        return repr(value)

    job.__annotations__["value"], job.__defaults__ = hint, (*default, 0)
    return job


@pytest.mark.parametrize(
    ("function", "sent", "got"),
    [
        (taking(list[int]), "[1, 2]", [1, 2]),
        (taking(list[str]), "['a', 'b']", ["a", "b"]),
        (taking(list[str] | None), "Paris, France", ["Paris, France"]),
        (taking(list[int]), "3", [3]),
        (taking(dict[str, int]), '{"a": 1}', {"a": 1}),
        (taking(Trip), '{"stops": "Oslo", "nights": null}', Trip(stops=["Oslo"])),
        (taking(list[Trip]), {"stops": []}, [Trip(stops=[])]),
        (taking(tuple[str, Literal[2]]), '[1, "2"]', ("1", 2)),
        (taking(int | None), "null", None),
        (taking(list[str] | None), "None", None),
        (taking(int, 5), None, 5),
        (taking(Literal[1, 2]), "2", 2),
        (taking(Literal["1", "2"]), 2, "2"),
        (taking(Level), "2", Level.HIGH),
        (taking(int), "3", 3),
        (taking(bool), "false", False),
        (taking(str), 90210, "90210"),
        (taking(str), ["a"], "a"),
    ],
)
async def test_a_plain_meaning_is_repaired_and_counted(called, observed, function, sent, got):
    assert (await called(function, {"value": sent})).text == repr(got)
    assert observed.total("harness_argument_repairs_total") == 1
    assert observed.spans("execute_tool")[0].attributes["harness.repairs"] == 1


@pytest.mark.parametrize(
    ("hint", "sent"), [(str | None, "null"), (str | list[str], '["a"]'), (int | str, "3"), (int | None, None)]
)
async def test_what_fits_is_left_alone(called, observed, hint, sent):
    assert (await called(taking(hint, 7), {"value": sent})).text == repr(sent)
    assert observed.total("harness_argument_repairs_total") == 0


@pytest.mark.parametrize(
    ("hint", "sent"),
    [(list[str], '["a", "b'), (list[str], "null"), (int, None), (int, "2.5"), (Literal[2], "3"), (str, ["a", "b"])],
)
async def test_what_is_not_plain_goes_back_to_the_model(called, observed, hint, sent):
    assert (await called(taking(hint), {"value": sent})).call.status == "invalid_arguments"
    assert observed.total("harness_argument_repairs_total") == 0


async def test_the_users_own_validator_reads_first(called):
    words = Annotated[list[str], BeforeValidator(lambda text: text.split(","))]
    assert (await called(taking(words), {"value": "a,b", "other": None})).text == "['a', 'b']"


LOOSE = {
    "type": "dict",
    "properties": {
        "size": {"type": "float", "minimum": 0},
        "spot": {"type": "tuple", "items": {"type": "float"}},
        "kinds": {"type": "array", "items": {"type": "string"}, "enum": ["a", "b"]},
        "word": {"type": "String", "pattern": r"\p{L}+", "nullable": True},
        "extra": {"type": "any", "$ref": "elsewhere.json"},
    },
    "required": ["size"],
}


def echo(arguments):
    """Repeat."""
    return arguments


async def test_a_loose_schema_is_offered_as_a_standard_one_and_its_arguments_are_repaired(called):
    sent = {"size": "1.5", "spot": "[1, 2]", "kinds": ["a"], "word": "x", "extra": [None]}
    run = await called(tool(echo, parameters=LOOSE), sent)
    assert [each.get("type") for each in run.properties.values()] == ["number", "array", "array", "string", None]
    assert (json.loads(run.text), run.call.repairs) == (sent | {"size": 1.5, "spot": [1, 2]}, 2)
    assert run.properties["extra"] == {}


@pytest.mark.parametrize(
    ("sent", "named"),
    [
        ({}, 'needs "size"'),
        ({"size": -1}, "minimum"),
        ({"size": "big"}, "size"),
        ({"size": 1, "kinds": ["c"]}, "kinds"),
    ],
)
async def test_a_call_that_breaks_a_given_schema_is_the_models_mistake(called, sent, named):
    run = await called(tool(echo, parameters=LOOSE), sent)
    assert (run.call.status, run.call.attempts) == ("invalid_arguments", 0)
    assert named in run.text


WORDS = st.sampled_from(
    ["type", "properties", "items", "prefixItems", "anyOf", "required", "enum", "$ref", "#", "array", "int", "2", "[1]"]
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(DATA, DATA)
def test_any_schema_can_be_offered_and_a_repair_needs_no_second_one(schema, value):
    exact = standard({"properties": {"value": schema}})
    assert for_providers(exact)["type"] == "object"
    mended, _ = repaired({"value": value}, exact)
    assert repaired(mended, exact) == (mended, set())
