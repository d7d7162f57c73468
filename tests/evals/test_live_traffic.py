from collections import Counter
from pathlib import Path

import pytest

from harness import UsageError, Variant, score
from support.cli import harness
from support.exporter import serving
from support.provider import refusal
from support.telemetry import events, the_journal


async def test_traffic_is_split_by_weight_and_a_conversation_keeps_its_variant(serve, agent_on):
    split = {"default": 3, Variant(name="new"): 1, "bare": 0}
    agents = [agent_on(serve("Done."), variant=split) for _ in range(2)]
    for number in range(60):
        for agent in agents:
            await agent.run("Hello.", conversation=f"c{number}")

    pairs = {(run.conversation, run.variant) for run in the_journal().runs()}
    shares = Counter(variant for _, variant in pairs)
    assert len(pairs) == 60
    assert set(shares) == {"default", "new"}
    assert 8 <= shares["new"] <= 22


@pytest.mark.parametrize("split", [{}, {"bare": -1}, {"bare": 0}, {"default": 1, Variant(max_steps=2): 1}])
def test_a_bad_split_is_refused(serve, agent_on, split):
    with pytest.raises(UsageError):
        agent_on(serve("Done."), variant=split)


async def test_recorded_traffic_is_compared_by_outcome_or_by_score(serve, agent_on):
    provider = serve(lambda request: refusal(400, "No.") if "fail" in request.text else "Done.")
    for name, failures in (("old", 8), ("new", 0)):
        agent = agent_on(provider, policy={"name": name})
        for number in range(12):
            result = await agent.run("fail" if number < failures else "pass")
            if number >= 8:
                score(result.run_id, True)
                score(result.run_id, name == "old")
    compare = "compare", "--since", "1h", "--variant", "old", "--variant", "new", "--json"

    report = harness(*compare, "--html", "r.html").json
    assert [(each["runs"], each["successes"], each["scores_passed"]) for each in report["variants"]] == [
        (12, 4, 4),
        (12, 12, 0),
    ]
    assert (report["paired"], report["comparisons"][0]["verdict"]) == (False, "better")
    assert "new is better than old" in Path("r.html").read_text()
    assert harness(*compare, "--by-score").json["comparisons"][0]["difference"] == -1
    assert "other has no finished" in harness(*compare, "--variant", "other").complaint


async def test_a_verdict_says_when_it_leaves_out_the_runs_from_before_the_split(serve, agent_on):
    for variant, runs in (("default", 5), ({"default": 1, "bare": 1}, 12)):
        agent = agent_on(serve("Done."), variant=variant)
        for number in range(runs):
            await agent.run("Hello.", conversation=f"c{runs}-{number}")
    (comparison,) = harness("compare", "--since", "1h", "--json").json["comparisons"]
    assert "only the 12 of their 17 runs" in comparison["words"]


async def test_a_score_is_a_check_in_the_runs_trace_and_changes_no_outcome(serve, agent_on, observed):
    result = await agent_on(serve("Done.")).run("Hello.")
    where = {"tracer_provider": observed.tracer_provider, "registry": observed.registry}
    score(result.run_id, False, name="stars", value=2, comment="Too curt.", **where)
    assert harness("score", "last", "PASS").status == 0

    (check,), (root,) = observed.spans("check"), observed.spans("invoke_agent")
    assert (check.context.trace_id, check.parent.span_id) == (root.context.trace_id, root.context.span_id)
    assert "Too curt" not in str(check.attributes)
    assert observed.total("harness_checks_total", source="score", status="fail") == 1
    assert [(each.status, each.detail) for each in events(result.run_id, "check")] == [
        ("fail", "Too curt."),
        ("pass", ""),
    ]
    with serving() as served:
        assert served.total("harness_checks_total", source="score") == 2
        assert served.total("harness_tasks_total") == served.total("harness_tasks_total", outcome="success") == 1
    with pytest.raises(UsageError, match="True or False"):
        score(result.run_id, 4)


async def test_the_report_knows_of_checks_and_of_failures_that_only_a_score_made(serve, agent_on):
    for name, checks in (("checked", [lambda answer: True]), ("unchecked", [])):
        for variant in ("default", "bare"):
            result = await agent_on(serve("Done."), name=name, variant=variant, checks=checks).run("Hello.")
            score(result.run_id, False)
        assert ("Without a check" in harness("compare", "--since", "1h", "--name", name).out) == (not checks)
    assert "  1 by score\n" in harness("compare", "--since", "1h", "--name", "checked", "--by-score").out
