"""Which answers an output type takes."""

import json
from dataclasses import dataclass
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from harness import Agent
from harness.testing import ScriptedModel


class Quote(BaseModel):
    carrier: str
    cents: int


class NoQuote(BaseModel):
    pass


@dataclass
class Declined:
    carrier: str = ""
    why: str = ""


class Order(BaseModel):
    quotes: dict[int, list[Quote | NoQuote | None]] = Field(alias="Quotes")


class Sent(BaseModel):
    kind: Literal["sent"]
    cents: int


class Unsent(BaseModel):
    kind: Literal["unsent"] = "unsent"


def ping() -> str:
    """Answer a ping."""
    return "pong"


GOOD, SPOILT = '{"carrier": "Rail", "cents": 250}', '{"carrier": "Rail", "cents": "$2.50"}'
NULLS = '{"carrier": null, "cents": null}', '{"carrier": "Rail", "cents": null}'


@pytest.mark.parametrize("spoilt", [SPOILT, *NULLS, '{"cents": 250}', f'{{"quote": {GOOD}}}'])
@pytest.mark.parametrize(
    ("kind", "form"),
    [(Quote | NoQuote, "%s"), (Declined | Quote, "%s"), (Order, '{"Quotes": {"1": [null, {}, %s]}}')],
)
async def test_a_spoilt_member_of_a_union_goes_back(kind, form, spoilt):
    result = await Agent(ScriptedModel(form % spoilt, form % GOOD), output_type=kind).run("Quote.")
    assert "cents=250" in repr(result.output)


@pytest.mark.parametrize(
    ("kind", "answer", "expected"),
    [
        (Quote | NoQuote, "{}", NoQuote()),
        (Quote | NoQuote, '{"carrier": "Rail", "cents": "250", "note": 1}', Quote(carrier="Rail", cents=250)),
        (Quote | Declined, '{"why": "far", "note": 1}', Declined(why="far")),
        (Quote | NoQuote, '{"note": null}', NoQuote()),
        (Quote | Declined, '{"why": "far", "cents": null}', Declined(why="far")),
        (Sent | Unsent, '{"kind": "unsent", "cents": 0}', Unsent()),
    ],
)
async def test_a_true_member_passes_with_keys_to_spare(kind, answer, expected):
    assert (await Agent(ScriptedModel(answer), output_type=kind).run("Quote.")).output == expected


@pytest.mark.parametrize("form", ["%s", "Here:\n```json\n%s\n```\nDone.", "```\n%s``` Done.", "<think>Hm.</think>%s"])
@pytest.mark.parametrize("text", ["```json\n{}\n```", '<tool_call>{"name": "ping"}', "a</think>b", "` [TOOL_CALLS]"])
async def test_a_valid_answer_passes_whatever_its_strings_hold(form, text):
    model = ScriptedModel(form % json.dumps({"carrier": text, "cents": 1}))
    assert (await Agent(model, tools=[ping], output_type=Quote).run("Quote.")).output == Quote(carrier=text, cents=1)
