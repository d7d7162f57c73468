import pytest

from harness import tool
from support.pages import NOTES, acts, pager, reading
from support.provider import call, refusal
from support.telemetry import lookup
from support.watched import watch


async def test_classic_reflects_every_three_steps_and_keeps_the_notes(serve, agent_on, observed):
    provider = serve(reading(7))
    run = await watch(agent_on(provider, tools=[pager(words=1)], variant="classic"))
    assert [(each.step, each.trigger) for each in run.of("reflect")] == [(4, "periodic"), (7, "periodic")]
    assert acts(provider)[-1].text.count(NOTES) == observed.total("harness_reflections_total") == 2


async def test_reflection_on_trouble_comes_at_most_once_in_five_steps_and_is_off_by_default(serve, agent_on):
    policy, troubled = {"reflect": "on_trouble"}, [*(call(f"invented{n}") for n in range(8)), "Done."]
    assert (await watch(agent_on(serve(reading(7)), policy=policy, tools=[pager(words=1)]))).of("reflect") == []
    assert (await watch(agent_on(serve(*troubled), tools=[lookup]))).of("reflect") == []
    run = await watch(agent_on(serve(*troubled), policy=policy, tools=[lookup]))
    assert [(each.step, each.trigger) for each in run.of("reflect")] == [(3, "failed_steps"), (8, "failed_steps")]


async def test_a_failed_reflection_does_not_fail_the_task(serve, agent_on):
    run = await watch(agent_on(serve(reading(4, refusal(400, "No."))), tools=[pager(words=1)], variant="classic"))
    assert (run.statuses("reflect"), run.ending) == (["failed"], ("success", "answered", "none"))


@pytest.mark.parametrize("variant", ["classic", "default"])
@pytest.mark.parametrize(("polling", "reason"), [(True, "answered"), (False, "stuck")])
async def test_row_31_a_tool_that_polls_is_spared(serve, agent_on, variant, polling, reason):
    status = tool(lambda: "pending", name="status", description="Poll.", idempotent=True, polling=polling)
    run = await watch(agent_on(serve(*[call("status")] * 8, "Done."), tools=[status], variant=variant))
    assert (run.result.reason, len(run.of("warn"))) == (reason, 0 if polling else 1)


async def test_a_model_that_heeds_the_warning_goes_on(serve, agent_on):
    provider = serve(*(call("lookup", {"key": key}) for key in "aaabcddd"), "Done.")
    run = await watch(agent_on(provider, tools=[lookup]))
    assert ([each.step for each in run.of("warn")], run.result.outcome) == ([3, 8], "success")


async def test_classic_counts_nearly_equal_replies_as_stuck(serve, agent_on):
    search = tool(lambda query: "nothing", name="search", description="Search.", idempotent=True)
    provider = serve(*(call("search", {"query": f"cheap flights to Oslo {n}"}) for n in range(9)))
    assert (await agent_on(provider, tools=[search], variant="classic").run("Go.")).reason == "stuck"
