import json
import re

import pytest
from browsing import HOSTILE, MARKUP, SPELLED, follow
from viewed import JAEGER, change, read_pages, run

from harness import tool
from harness.testing import call
from support.telemetry import events, the_journal


def rename_in_journal(old, new):
    """The harness tidies the tool names that it records, but an imported run can hold any."""
    before, after = json.dumps(old), json.dumps(new)
    for position, facts, content in the_journal().database.query("SELECT position, facts, content FROM events"):
        values = facts.replace(before, after), content and content.replace(before.encode(), after.encode())
        change("UPDATE events SET facts = ?, content = ? WHERE position = ?", *values, position)


def test_from_the_list_to_the_cause_and_its_evidence(page):
    run("fine", "Done.")
    result = run("broken", call("lookup", key="crash"), "I could not.", task="Find the crash.")
    page.goto("/runs")
    assert page.locator(".runs .badge").all_inner_texts() == ["partial", "success"]
    page.select_option("[name=blame]", "tool")
    follow(page, "Filter")
    assert page.locator(".runs .badge").all_inner_texts() == ["partial"]
    follow(page, "Find the crash.")

    assert result.cause in page.inner_text("h1")
    assert "execute_tool lookup (error, 3 attempts" in page.inner_text("tr.evidence")
    assert page.get_by_role("link", name="Open in Jaeger").get_attribute("href") == JAEGER + result.trace_id
    assert page.locator(".waterfall tr").count() == len(events("broken"))
    assert re.fullmatch(r"invoke_agent agent \(.*\) partial \(.*blame: tool\)\s*", page.inner_text(".opens .what"))
    root, first, second = (bar.bounding_box() for bar in page.locator(".opens rect").all())
    assert root["x"] <= first["x"] < second["x"] and first["width"] < root["width"]
    follow(page, re.compile("^execute_tool"))
    assert all(text in page.inner_text("main") for text in ('"crash"', "the index is corrupt"))


def test_markup_and_escapes_stay_text_on_every_page(page):
    @tool(idempotent=True)
    async def echo() -> str:
        """Answers."""
        return f"result {HOSTILE}"

    script = call("echo"), f"answer {HOSTILE}"
    run("one", *script, task=f"task {HOSTILE}", tools=[echo], user=f"user {MARKUP}", tags=[f"tag {MARKUP}"])
    rename_in_journal("echo", f"tool {HOSTILE}")
    run("two", "Done.")
    first_request, *_, last_request = events("one", "chat")
    expected = {
        "/": ["task"],
        "/runs/one": ["task", "tool", "result", "answer"],
        "/runs/one/context": ["tool", "answer"],
        "/runs/one/events/1": ["task"],
        f"/runs/one/events/{first_request.seq}": ["task"],
        f"/runs/one/events/{last_request.seq}": ["task", "tool", "result", "answer"],
        "/compare?run=one&run=two": ["task", "tool", "result", "answer"],
    }
    for path, places in expected.items():
        page.goto(path)
        shown = page.inner_text("body")
        assert [place for place in places if f"{place} {SPELLED}" not in shown] == [], path
        assert not re.search("[\x1b\x07\u202e]", page.content())
        assert page.locator("img, script").count() == 0
    page.goto("/runs/one")
    follow(page, f"tag {MARKUP}")
    assert (page.input_value("[name=tag]"), page.locator(".runs .badge").count()) == (f"tag {MARKUP}", 1)


def test_the_context_page_plots_the_fill_and_says_what_a_summary_removed(page):
    read_pages("long", 12, window=2000, mask=False, reflect="periodic")
    requests = [event for event in events("long", "chat") if event.purpose == "act"]
    page.goto("/runs/long")
    follow(page, "Context")

    full = page.locator(".plot").bounding_box()["height"]
    fills = [column.bounding_box()["height"] / full for column in page.locator(".plot rect").all()]
    assert fills == pytest.approx([event.fill for event in requests], abs=0.01)
    summary = page.locator(".reduction", has_text="context.compress").first
    assert re.search(r"removed\s+result of page, \d+ tokens page-0 ", summary.inner_text())
    with page.expect_navigation():
        page.locator(".plot .context").first.click()
    request = page.inner_text(".detail")
    assert "Summary of earlier work" in request and "page-0 " not in request


def test_two_runs_are_picked_from_the_list_and_shown_where_they_part(page):
    run("left", call("lookup", key="a"), call("lookup", key="b"), "Done.")
    run("right", call("lookup", key="a"), call("lookup", key="c"), "Done.", policy={"max_steps": 7})
    page.goto("/")
    page.check("[value=left]")
    page.check("[value=right]")
    follow(page, "Compare")

    assert page.inner_text("h1") == "They part at step 2: the model replies differently."
    assert page.locator("#parting mark").all_inner_texts() == ['c"}', "c", 'b"}', "b"]
    assert page.inner_text(".setup").split() == ["max_steps", "7", "15"]

    page.goto("/runs/left")
    follow(page, "Compare with…")
    page.check("[type=checkbox][value=right]")
    follow(page, "Compare")
    assert page.url.endswith("/compare?run=left&run=right")


def test_the_colours_follow_the_systems_choice(page):
    page.goto("/")
    brightness = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        brightness[scheme] = int(re.search(r"\d+", colour)[0])
    assert brightness["dark"] < 60 < 200 < brightness["light"]
