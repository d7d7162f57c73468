from pathlib import Path

import pytest

from harness import Agent, Blame, Model, Outcome, Pending, Reason, Usage, UsageError, tool
from support.provider import call


async def test_a_result_is_made_of_types_that_users_can_import(serve, agent_on):
    pay = tool(lambda: "paid", name="pay", description="Pay.", approval=True)
    result = await agent_on(serve(call("pay")), tools=[pay]).run("Go.")
    parts = result.outcome, result.reason, result.blame, result.usage, *result.pending
    assert list(map(type, parts)) == [Outcome, Reason, Blame, Usage, Pending]


async def test_an_assigned_attribute_holds_for_later_runs(serve, agent_on, observed):
    agent = agent_on(serve("Old."))
    agent.model, agent.name, agent.variant = Model("new", base_url=serve("New.").url), "renamed", "bare"
    assert (await agent.run("Go.")).output == "New."
    assert observed.total("harness_tasks_total", agent="renamed", variant="bare") == 1
    assert agent.replace().model.name == "new"


def test_an_assignment_that_cannot_hold_says_so(serve, agent_on):
    agent = agent_on(serve("Done."))
    with pytest.raises(UsageError, match="must be a Model"):
        agent.model = "gpt-4.1"
    assert agent.model.name == "scripted"
    with pytest.warns(UserWarning, match=r"replace\(instructions="):
        agent.instructions = "Be brief."


async def test_an_assignment_keeps_the_journal_and_a_subclass_keeps_its_properties(
    serve, observed, monkeypatch, tmp_path
):
    class Own(Agent):
        model = property(lambda self: self.kept, lambda self, model: setattr(self, "kept", model))

    agent = Own(Model("old", base_url=serve("Old.").url), journal="here.db", registry=observed.registry)
    (tmp_path / "other").mkdir()
    monkeypatch.chdir("other")
    agent.model = Model("new", base_url=serve("New.").url)
    assert (agent.model.name, (await agent.run("Go.")).output, list(Path().iterdir())) == ("new", "New.", [])
