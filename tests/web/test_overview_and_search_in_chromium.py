import re
import time

import pytest
from browsing import HOSTILE, MARKUP, SPELLED, follow, overflows, serious_findings
from viewed import change, run

from harness import Agent, score, tool
from harness.testing import Fault, ScriptedModel, call
from harness_telemetry.journal.forget import forget
from support.telemetry import the_journal

HOUR = 3600 * 10**9
LONG_NAME = "a" * 95


def begin(run_id, hours_ago):
    change("UPDATE runs SET started = ? WHERE run_id = ?", time.time_ns() - int(hours_ago * HOUR), run_id)


def listed(page):
    return [each.get_attribute("value") for each in page.locator(".runs [type=checkbox]").all()]


def is_readable(page):
    for scheme, width in (("light", 1280), ("dark", 375)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert (serious_findings(page), overflows(page)) == ([], False)
        assert page.locator(".runs tbody td:nth-child(3)").first.bounding_box()["width"] > 280
    return page.locator("img, script").count() == 0


def test_every_number_of_the_overview_leads_to_the_runs_that_it_counts(page):
    scripts = [["Done."]] * 5 + [[call("lookup", key="crash"), "I could not."]] * 3 + [[Fault(401)]]
    for number, script in enumerate(scripts):
        run(f"r{number}", *script, name="desk", policy={"name": "new" if number in (0, 1, 8) else "old"})
        begin(f"r{number}", 1 + number % 3 * 5)
    run("yesterday", Fault(401), name="desk"), begin("yesterday", 30)
    run("elsewhere", "Done.", name="other")
    for run_id, passed in (("r0", False), ("r0", True), ("r1", True), ("r2", False), ("yesterday", False)):
        score(run_id, passed, name="helpful")
    page.goto("/")

    assert page.locator(".agent h2").all_inner_texts() == ["desk", "other"]
    card = page.locator(".agent").first
    assert card.locator(".rate").all_inner_texts() == [
        "56% success: 5 succeeded and 4 failed, of 9 runs. What changed?",
        "67% on the score helpful: 2 passed and 1 failed.",
    ]
    causes = card.locator(".causes:not(.variants) li").all_inner_texts()
    assert re.match(r"3 runs\s+blame: tool .*at lookup", causes[0]) and re.match(r"1 run\s+blame: system", causes[1])
    links = card.locator("a[href^='/runs?']").evaluate_all(
        "all => all.map(a => [a.textContent, a.getAttribute('href')])"
    )
    counted = [(int(found[1]), href) for words, href in links if (found := re.match(r"(?:\d+ of )?(\d+) ", words))]
    assert len(counted) == 15
    assert [page.request.get(href).text().count('type="checkbox"') for _, href in counted] == [n for n, _ in counted]
    follow(page, "7d")
    assert "of 10 runs" in page.locator(".rate").first.inner_text()


def test_the_overview_marks_a_change_and_agrees_with_why_about_a_renamed_field(page):
    fields = ["status"]

    @tool(idempotent=True)
    async def order() -> dict:
        """Finds the order."""
        return {"number": 7, fields[0]: "shipped"}

    def script(prompt):
        last = prompt.messages[-1]
        return (
            call("order")
            if last.kind == "task"
            else "It has shipped."
            if "status" in last.text
            else "It has no status."
        )

    for number in range(30):
        fields[0] = "status" if number < 24 else "state"
        instructions = "Help." if number < 10 else "Help. Be polite."
        checks = [lambda answer: "shipped" in answer]
        agent = Agent(ScriptedModel(script), instructions=instructions, tools=[order], checks=checks, variant="bare")
        agent.run_sync("Where is it?", run_id=f"r{number}", user="early" if number < 24 else "late")
        begin(f"r{number}", 23 - number * 0.75)
    page.goto("/")

    assert page.locator(".marks li").count() == 1 and "Be polite" in page.inner_text(".marks")
    assert re.search(r"blame: tool.*`state` is new", page.inner_text(".causes .overturned"))
    follow(page, "one of them")
    assert re.search(r"blame: tool\s.*`state` is new", page.inner_text("h1"))
    assert "execute_tool order" in page.inner_text("tr.evidence")

    # The comparison is kept for a while, but not past the erasure of the runs that it quotes.
    forget(the_journal(), "user_id", "early")
    page.goto("/")
    assert "`state` is new" not in page.inner_text("main")


def test_an_overview_of_a_quiet_day_shows_the_last_one_with_runs(page):
    run("old", "Done."), begin("old", 24 * 9)
    page.goto("/")
    assert "the last day that had one" in page.inner_text("main") and "of 1 run" in page.inner_text(".rate")
    follow(page, "24h")
    assert "No live run succeeded or failed" in page.inner_text("main")
    assert page.request.get("/overview?since=1h&until=2h").status == 400


def test_a_search_finds_words_in_tasks_answers_and_results_and_runs_by_id(page):
    @tool(idempotent=True)
    async def shelf() -> str:
        """Lists the shelf."""
        return f"{'cup ' * 100}one Teapot {HOSTILE}"

    run("in-task", "Done.", task="Find my teapot.")
    run("in-answer", "A teapot, in blue.")
    traced = run("in-result", call("shelf"), "Done.", tools=[shelf])
    run("teapot", "Nothing.")
    page.goto("/")
    page.fill("header [name=q]", " TEAPOT ")
    follow(page, "Search")

    assert (listed(page), page.inner_text(".total")) == (["in-result", "in-answer", "in-task"], "3 runs")
    assert page.locator(".excerpt mark").all_inner_texts() == ["Teapot", "teapot"]
    assert SPELLED[:40] in page.inner_text(".excerpt") and is_readable(page)
    follow(page, "Result of shelf")
    assert "/runs/in-result/context?q=Teapot" in page.url
    found = {"blue teapot": ["in-answer"], "in-ans": ["in-answer"], traced.trace_id: ["in-result"], "kettle": []}
    found["teapot"] = ["teapot", "in-result", "in-answer", "in-task"]
    for query, run_ids in found.items():
        page.goto(f"/runs?q={query}")
        assert listed(page) == run_ids


def test_filters_are_read_as_people_type_them_and_a_refusal_keeps_the_form(page):
    run("now", "Done.", name="desk"), run("earlier", "Done.", name="desk"), begin("earlier", 2)
    for since in ("1 hour", "60min"):
        page.goto("/runs")
        page.fill("[name=agent]", "desk ")
        page.fill("[name=since]", since)
        follow(page, "Filter")
        assert (listed(page), page.inner_text(".total")) == (["now"], "1 run")
    shown = re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC([+-]\d\d:\d\d)?", page.inner_text("td.when"))[0]
    page.fill("[name=since]", shown)
    follow(page, "Filter")
    assert listed(page) == ["now"]

    refused = page.request.get("/runs", params={"agent": "desk", "since": MARKUP})
    assert refused.status == 400
    page.set_content(re.sub("<link.*>", "", refused.text()))
    assert "give an age" in page.inner_text("[role=alert]")
    assert (page.input_value("[name=agent]"), page.input_value("[name=since]")) == ("desk", MARKUP)


@pytest.mark.parametrize("path", ["/", "/runs"])
def test_long_names_and_hostile_text_leave_the_page_readable(page, path):
    run("one", Fault(401, HOSTILE), task=f"task {HOSTILE}", name=LONG_NAME, user=MARKUP)
    run("two", "Done.", name=LONG_NAME)
    score("two", False, name=f"score {MARKUP}")
    change("UPDATE runs SET variant = ? WHERE run_id = 'one'", f"variant {HOSTILE}")
    page.goto(path)

    shown = page.inner_text("main")
    assert all(each in shown for each in (f"task {SPELLED}", f"variant {SPELLED}", LONG_NAME))
    assert path == "/runs" or f"score {MARKUP}" in shown
    assert is_readable(page)
