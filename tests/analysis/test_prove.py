import asyncio
import json

import pytest

from harness import Agent, Model, Variant, score, testing, tool
from harness.agent import router_of
from harness.analysis.cases import failures_by_cause
from harness.analysis.explain import explain
from harness.analysis.prove import prove
from harness.analysis.stored_run import StoredRun
from harness_telemetry.events import Proved
from harness_telemetry.journal import RunFilter
from harness_telemetry.journal.forget import forget
from support.cli import harness
from support.provider import call, refusal
from support.telemetry import events, the_journal

SHIPPED, RENAMED = {"id": 7, "status": "shipped"}, {"id": 7, "state": "shipped"}


def clerk(request):
    if "tools" not in request:
        return "I could not."
    if not request.results:
        return call("order", {"number": request["messages"][-1]["content"].split()[-1]})
    try:
        return json.loads(request.results[-1])["status"]
    except (ValueError, LookupError, TypeError):
        return "Sorry, I cannot tell."


class Shop:
    def __init__(self, serve):
        self.serve, self.returns, self.seconds = serve, SHIPPED, 0

    def model(self, policy):
        return Model("m", base_url=self.serve(policy).url)

    def agent(self, policy=clerk, is_checked=True, **knobs):
        @tool(idempotent=True)
        async def order(number: str):
            """Look an order up."""
            await asyncio.sleep(self.seconds)
            if isinstance(self.returns, Exception):
                raise self.returns
            return self.returns(number) if callable(self.returns) else self.returns

        quick = {"tool_retries": 0, "model_retries": 0, "check_retries": 0, "reflect": "never"}
        checks = [lambda answer: answer == "shipped"] * is_checked
        return Agent(self.model(policy), tools=[order], checks=checks, variant=Variant(**quick | knobs))


@pytest.fixture
def shop(serve):
    return Shop(serve)


def stored(run_id):
    return StoredRun(the_journal(), the_journal().get(run_id))


def ran(agent, task="Order 7", **job):
    return asyncio.run(agent.run(task, **job)).run_id


def proved(agent, run_id, **options):
    return asyncio.run(prove(stored(run_id), router_of(agent).first, **options))


def test_why_points_at_instructions_that_no_good_run_had_and_says_that_it_needs_the_agent(shop):
    for number in range(3):
        ran(shop.agent().replace(instructions="Look it up."), f"Order {number}")
    edited, unedited = (shop.agent(lambda _: "Soon.").replace(instructions=each) for each in ("Guess.", "Look it up."))
    said = harness("why", bad := ran(edited)).out
    assert "None of 3 good runs had these instructions" in said
    assert f"harness why --prove {bad} --agent FILE.py:ATTRIBUTE" in said
    assert "Good runs had other instructions" in proved(edited, bad, times=2).conclusion()
    assert "these instructions" not in harness("why", ran(unedited)).out


def test_a_renamed_field_is_found_in_other_runs_and_a_scored_run_is_explained(shop):
    agent = shop.agent(is_checked=False)
    for number in range(4):
        ran(agent, f"Order {number}")
    shop.returns = RENAMED
    score(ran(agent, "Order 8"), False)
    score(bad := ran(agent, "Order 9"), False)

    found = harness("why", bad, "--json").json
    assert (found["blame"], found["failed_score"]) == ("tool", "score")
    assert found["cause"] == "In 4 other runs order returned `status`; here it is missing, and `state` is new."
    assert "--model" not in proved(agent, bad).conclusion()
    score(bad, True)
    assert explain(stored(bad)).blame == "none"


def test_the_runs_that_passed_during_an_incident_are_not_what_is_usual(shop):
    agent = shop.agent(is_checked=False)
    for number in range(25):
        ran(agent, f"Order {number}")
    shop.returns = RENAMED
    for number in range(25, 40):
        bad = ran(agent, f"Order {number}")
        if number % 3 != 2:
            score(bad, False)
    assert "In 25 other runs order returned `status`" in explain(stored(bad)).cause


def test_an_empty_result_for_a_request_that_no_good_run_made_does_not_blame_the_tool(shop):
    shop.returns = lambda number: SHIPPED if len(number) == 1 else []
    for number in range(3):
        ran(shop.agent(), f"Order {number}")
    agent = shop.agent(lambda request: clerk(request) if request.results else call("order", {"number": "5521"}))
    bad = ran(agent)
    assert "here its result is empty" in explain(stored(bad)).findings[0].says
    assert proved(agent, bad, other_model=shop.model(clerk)).blame == "model"


@pytest.mark.parametrize(("is_broken", "blame", "remedy"), [(False, "model", "request"), (True, "tool", None)])
def test_a_wrong_request_is_told_from_a_broken_tool(shop, is_broken, blame, remedy):
    shop.returns = lambda number: {"7": SHIPPED}[number]
    ran(shop.agent())
    agent = shop.agent(lambda request: clerk(request) if request.results else call("order", {"number": "Order 7"}))
    shop.returns = ConnectionError("down") if is_broken else shop.returns
    proof = proved(agent, ran(agent))
    assert (proof.blame, proof.proved and proof.proved.remedy.kind) == (blame, remedy)


def test_a_write_that_only_a_good_run_reached_gets_its_result_and_does_not_run(shop):
    sent = []

    def send() -> str:
        """Send the parcel."""
        sent.append(1)
        return json.dumps(SHIPPED)

    def sender(request):
        return call("send") if len(request.results) == 1 and "status" in request.results[0] else clerk(request)

    agent = shop.agent(sender)
    agent = agent.replace(tools=[*agent.tools, send])
    ran(agent)
    shop.returns = RENAMED
    assert (proved(agent, ran(agent)).proved.remedy.kind, sent) == ("borrow", [1])


def test_a_lasting_fault_is_proved_with_a_borrowed_result_and_recorded(shop):
    agent = shop.agent()
    shop.returns = SHIPPED | {"to": "Ann Other"}
    lender = ran(agent, user="ann")
    shop.returns = RENAMED
    bad = ran(agent, user="bob")
    ending = stored(bad).ended

    proof = proved(agent, bad)
    assert [(each.remedy.kind, each.changed.successes, each.changed.runs) for each in proof.tried] == [
        ("rerun", 0, 2),
        ("borrow", 5, 5),
    ]
    run = stored(bad)
    assert (proof.blame, run.row.blame, explain(run).rule, run.evidence.tool) == ("tool", "tool", "proved", "order")
    assert (run.ended, run.events[-1].parent_id, run.events[-1].forks) == (ending, ending.span_id, 12)
    assert [cause for cause, _ in failures_by_cause(the_journal(), RunFilter())] == [
        ("tool", "check_failed", "proved", "order")
    ]
    assert "Ann Other" not in str(events(bad))

    erased = {each.run_id for each in forget(the_journal(), "user_id", "ann").erased}
    assert erased == {lender, *proof.proved.changed.run_ids}
    assert not any("Ann Other" in str(events(each.run_id)) for each in the_journal().runs())


def test_another_users_result_never_feeds_a_fork_that_can_write(shop):
    agent = shop.agent()
    ran(agent, user="ann")
    shop.returns = RENAMED
    proof = proved(agent, ran(agent, user="bob"), allows_writes=True)
    assert [each.remedy.kind for each in proof.trials] == ["rerun"]


def test_an_outage_that_has_passed_is_proved_though_the_model_would_ask_again(shop):
    agent = shop.agent(lambda r: call("order", {"number": "7"}) if "Error" in "".join(r.results[-1:]) else clerk(r))
    shop.returns = ConnectionError("down")
    bad = ran(agent)
    shop.returns = SHIPPED
    proof = proved(agent, bad)
    assert (proof.blame, proof.proved.remedy.kind, proof.proved.control.successes) == ("tool", "rerun", 0)


def test_a_timeout_shorter_than_the_tool_usually_needs_is_the_harnesss(shop):
    shop.seconds = 0.05
    ran(shop.agent())
    agent = shop.agent(tool_timeout=0.02)
    bad = ran(agent)
    assert explain(stored(bad)).blame == "harness"
    assert (proved(agent, bad).proved.remedy.kind, stored(bad).row.blame) == ("timeout", "harness")


def test_a_providers_failure_that_does_not_come_back_is_proved(shop):
    failures = [refusal(503, "overloaded")]
    agent = shop.agent(lambda request: failures.pop() if failures else clerk(request))
    proof = proved(agent, ran(agent))
    assert (proof.blame, proof.forks, proof.proved.control.successes) == ("system", 5, 5)


def test_more_steps_do_not_excuse_a_model_that_wandered(shop):
    def wanderer(request):
        is_lost = "tools" in request and len(request.results) < 4
        return call("order", {"number": f"x{len(request.results)}"}) if is_lost else clerk(request)

    ran(shop.agent(max_steps=3))
    agent = shop.agent(wanderer, max_steps=3)
    proof = proved(agent, ran(agent))
    assert (proof.blame, proof.proved) == ("model", None)


def test_a_model_that_gets_round_a_broken_tool_does_not_take_the_blame(shop):
    agent = shop.agent()
    shop.returns = ConnectionError("down")
    bad = ran(agent)
    proof = proved(agent, bad, other_model=shop.model("shipped"))
    assert (proof.blame, proof.proved, proof.tried[-1].changed.successes) == ("tool", None, 5)
    assert [each.status for each in events(bad) if isinstance(each, Proved)] == ["unproved"]


def test_a_score_proves_nothing_until_a_good_run_gives_the_answer(shop):
    agent = shop.agent(is_checked=False)
    shop.returns = RENAMED
    score(bad := ran(agent), False)
    assert not proved(agent, bad, other_model=shop.model("lost")).proved

    shop.returns = SHIPPED
    ran(agent)
    assert proved(agent, bad).proved.remedy.kind == "rerun"
    assert harness("show", bad).out.startswith("success (scored as wrong, blame: tool)")


@pytest.mark.parametrize(
    ("weight", "photo", "blame"),
    [
        ({"kg": 12.4, "breed": "pug"}, ConnectionError("refused"), "model"),
        ({"kg": 12.4, "breed": "pug"}, {"link": "a.jpg"}, "model"),
        ({"kg": 12.4, "breed": "pug"}, {"url": "b.jpg"}, "model"),
        ({"kg": 12.4, "coat": "long"}, {"url": "a.jpg"}, "model"),
        ({"mass": 12.4, "breed": "pug"}, {"link": "a.jpg"}, "tool"),
    ],
)
def test_only_an_oddity_that_the_run_needed_takes_the_blame_from_the_model(weight, photo, blame):
    found = explain(stored(ran(vet(weight, photo), "Weigh P-1")))
    assert (found.blame, any(each.blame == "tool" for each in found.findings)) == (blame, True)


def test_an_inferred_blame_that_its_trial_refutes_is_dropped():
    agent = vet({"mass": 12.4, "breed": "pug"}, {"url": "a.jpg"}, is_checked=False)
    score(bad := ran(agent, "Weigh P-1"), False)
    assert (explain(stored(bad)).blame, proved(agent, bad).blame) == ("tool", "model")


def vet(weighed, pictured, is_checked=True):
    """After three good runs, one whose model gives a wrong weight whatever its tools return."""

    def agent(weighed, pictured, answer):
        def scale(pet: str):
            """Weigh a pet."""
            return weighed

        def photo(pet: str):
            """Get a photo."""
            if isinstance(pictured, Exception):
                raise pictured
            return pictured

        calls = [testing.call("scale", pet="P-1"), testing.call("photo", pet="P-1")]
        model = testing.ScriptedModel(lambda prompt: answer if prompt.results else calls)
        tools = [tool(idempotent=True)(each) for each in (scale, photo)]
        quick = Variant(tool_retries=0, check_retries=0)
        return Agent(model, tools=tools, checks=[lambda said: "12.4" in said] * is_checked, variant=quick)

    for _ in range(3):
        ran(agent({"kg": 12.4, "breed": "pug"}, {"url": "a.jpg"}, "It is 12.4 kg."), "Weigh P-1")
    return agent(weighed, pictured, "It is 31.9 kg.")
