import json
import random

import pytest

from harness import Agent, Variant, tool
from harness.analysis.occurrences import Occurrences
from harness.analysis.requests import request_of
from harness.analysis.stored_run import StoredRun
from harness.testing import ScriptedModel, call
from harness_telemetry.events import ModelCalled
from support.telemetry import the_journal

POLICIES = [
    {},
    {"result_cap": "fixed"},
    {"result_cap": "scaled"},
    {"mask": False},
    {"summarize": False},
    {"keep_turns": 2},
]


@pytest.mark.parametrize("seed", range(12))
def test_each_place_is_said_to_be_in_exactly_the_requests_that_held_it(seed):
    """Each place has a serial number, which the search is not told of."""
    chance = random.Random(seed)

    @tool(idempotent=True)
    async def page(number: int) -> str:
        """Read a page."""
        rows = [
            f"id{number}x{row}y7731 failed" if chance.random() < 0.1 else f"row {row} of the page is as it should be"
            for row in range(chance.choice([5, 40, 200]))
        ]
        return json.dumps(rows, indent=1) if seed >= len(POLICIES) else "\n".join(rows)

    model = ScriptedModel(*(call("page", number=number) for number in range(10)), "Done.", context_window=2500)
    run_id = Agent(model, tools=[page], variant=Variant(**POLICIES[seed % len(POLICIES)])).run_sync("Read on.").run_id
    stored = StoredRun(the_journal(), the_journal().get(run_id))
    sent = {
        event.seq: "\n".join(each.text for each in request_of(event, before).messages if each.role == "tool")
        for event, before in stored.with_states()
        if isinstance(event, ModelCalled) and not event.standalone
    }
    found = Occurrences(stored, "7731")
    places = [place for trail in found.trails if trail.message.role == "tool" for place in found.places(trail, 100)]

    assert any(place.stays[0].left for place in places)
    for place in places:
        serial = place.before[place.before.rindex("id") :] + place.words
        held = [request.event.seq for stay in place.stays for request in stay.requests]
        assert held == [seq for seq, text in sent.items() if serial in text], serial
