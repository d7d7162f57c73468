"""The page "What changed"."""

import re
from urllib.parse import urlencode

import pytest
from browsing import HOSTILE, MARKUP, SPELLED, follow, overflows, serious_findings
from viewed import change, run, viewer

from harness import Agent, Variant, score, tool
from harness.testing import ScriptedModel, call
from support.cli import harness
from support.incidents import record, simulate
from support.telemetry import the_journal

NAME = f"{MARKUP}&#%+{'w' * 95}"[:95]
LONG_NAME = "w" * 95


@tool
async def order() -> str:
    """Find the order."""
    return HOSTILE


def incident(name, *stretches):
    """Stretches of (runs, whether they go well). Those that do not have an added rule, and fail a check."""
    for stretch, (runs, is_well) in enumerate(stretches):
        model = ScriptedModel(
            lambda prompt, is_well=is_well: f"{is_well} {HOSTILE}" if prompt.results else call("order")
        )
        agent = Agent(
            model,
            name=name,
            instructions="Look the order up." + f"\nGuess {HOSTILE}" * (not is_well),
            tools=[order],
            checks=[lambda answer: answer.startswith("True")],
            variant=Variant(check_retries=0),
        )
        for number in range(runs):
            agent.run_sync(
                f"Where is {HOSTILE}?", run_id=f"run-{stretch}-{number}", user=[MARKUP, "bo", "bo"][number % 3]
            )


def listed(page, link):
    """The ids of all the runs that a link leads to."""
    found, address = set(), link.get_attribute("href")
    for number in range(1, 20):
        text = page.request.get(f"{address}&page={number}").text()
        found |= set(re.findall(r'href="/runs/([^"/?#]+)"', text))
        if 'rel="next"' not in text:
            return found
    raise AssertionError("the list has no end")


def counts(page):
    """Each count on the page, once it is known to be that of the runs that it leads to."""
    links = page.locator(".stretches a").all()
    assert [str(len(listed(page, each))) for each in links] == [each.inner_text() for each in links]
    return [int(each.inner_text()) for each in links]


def test_a_fall_leads_to_its_cause_its_users_and_its_runs(page):
    incident("agent", (24, True), (12, False))
    change("UPDATE runs SET agent = ?", NAME)  # as an imported journal may have it
    run("other", "Done.", name="other", user="bo")
    page.goto("/changes")
    assert page.locator(".changes-agents a").all_inner_texts() == [NAME, "other"]
    follow(page, NAME)

    told = harness("changes", "--name", NAME, "--json").json
    assert page.inner_text(".verdict h2") == told["says"] == "Success fell from 100% (24 of 24) to 0% (0 of 12)."
    assert page.input_value("[name=agent]") == NAME
    assert re.match(r"It began at \d{4}-\d\d-\d\d \d\d:", page.inner_text(".onset"))
    assert counts(page) == [24, 0, 12, 12]
    assert page.inner_text(".suspects li").startswith("Instructions. The instructions changed")
    assert any(SPELLED in each for each in page.locator(".changes-diff ins").all_inner_texts())

    users = page.locator(".users-hit a")
    assert users.all_inner_texts() == ["bo", MARKUP]
    assert listed(page, users.last) == {f"run-1-{number}" for number in (0, 3, 6, 9)}
    assert page.locator(".pair-cards .id").all_inner_texts() == ["run-0-23", "run-1-0"]
    assert f"False {SPELLED}" in page.inner_text("#parting")
    assert page.locator("main img, main script").count() == 0

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_findings(page) == []


def test_the_counts_leave_out_an_earlier_bad_stretch_and_end_at_a_recovery(page):
    incident(LONG_NAME, (24, True), (12, False), (24, True))
    score("run-2-20", False, name=MARKUP)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("/changes")
    assert counts(page) == [24, 0, 12, 12, 24, 1]
    assert not overflows(page)

    days = [*simulate(1, "prompt edit", 100, 100, 200, decoy=False), *simulate(2, "provider", 0, 50, decoy=False)]
    for each in days[100:200]:
        each.fails = True
    for each in days[400:]:
        each.fails = True
    record(the_journal(), "twice", days)
    change("UPDATE runs SET forgotten = 1 WHERE agent = 'twice'")
    page.goto("/changes?agent=twice")
    assert "runs are left out: they end with an earlier bad stretch. Try an earlier time" in page.inner_text("main")
    assert "of these runs were forgotten" in page.inner_text("main")
    assert sum(counts(page)[::2]) < 300

    page.goto("/changes")
    assert LONG_NAME in page.inner_text(".changes-agents") and not overflows(page)


def test_a_harmless_change_is_ruled_out(page):
    for number in range(60):
        rules = "Look it up." + f" Be kind {MARKUP}" * (number >= 30)
        model = ScriptedModel("No." if number >= 48 else "Yes.")
        agent = Agent(model, instructions=rules, checks=[lambda said: said == "Yes."], variant=Variant(check_retries=0))
        agent.run_sync(f"Task {'x' * number}")
    page.goto("/changes")
    assert "they gained" in page.inner_text(".ruled-out") and "<img src=x" in page.inner_text(".ruled-out")
    assert "No recorded change goes with the failures" in page.inner_text("main")
    assert "Their tasks differ" in page.inner_text("main")


def test_without_a_fall_it_names_nothing_and_reads_a_day_unless_told_otherwise(page):
    page.goto("/changes")
    assert page.inner_text(".verdict") == "No live run finished in that time."
    run("old", "Done.")
    run("new", "Done.")
    change("UPDATE runs SET started = started - ? WHERE run_id = 'old'", 25 * 3600 * 10**9)
    change("UPDATE runs SET started = started - ? WHERE run_id = 'new'", 23 * 3600 * 10**9)
    page.reload()
    assert counts(page) == [1, 0] and "Suspects" not in page.inner_text("main")

    page.fill("[name=since]", " 2 days ")
    follow(page, "Look")
    assert counts(page) == [2, 0]
    page.fill("[name=until]", "24h")
    follow(page, "Look")
    assert listed(page, page.locator(".stretches a").first) == {"old"}
    page.goto("/changes?" + urlencode({"agent": HOSTILE}))
    assert page.inner_text(".verdict").startswith(f"The agent {SPELLED} has no finished live run")


@pytest.mark.usefixtures("each_database")
def test_bad_input_gets_its_cause_and_keeps_the_form(browser):
    cases = [
        ({"since": MARKUP}, "The field since is"),
        ({"until": "soon"}, "The field until is 'soon'"),
        ({"since": "1h", "until": "2h"}, "which is not before until"),
        ({"agent": "a" * 1001}, "up to 1,000 characters"),
    ]
    with viewer() as url, browser.new_context(base_url=url) as context:
        page = context.new_page()
        for given, cause in cases:
            typed = {"agent": MARKUP, "since": "7d", "until": "1m"} | given
            assert page.goto(f"/changes?{urlencode(typed)}").status == 400
            assert cause in page.get_by_role("alert").inner_text()
            assert {name: page.input_value(f"main [name={name}]") for name in typed} == typed
        assert serious_findings(page) == []
        assert page.goto("/changes?agent=%00").status == 400
