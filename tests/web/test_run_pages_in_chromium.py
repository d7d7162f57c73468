import json
import re
import shlex
import threading
from pathlib import Path

import pytest
from browsing import HOSTILE, MARKUP, SPELLED, follow, overflows
from viewed import read_pages, run

from harness import Agent, score, tool
from harness.testing import ScriptedModel, call
from harness.web.application import application
from harness.web.server import listening
from harness.web.site import Site
from harness_telemetry.journal.takeover import declare_dead
from support.cli import PATIENCE_SECONDS, harness, on, started, wait_for
from support.provider import call as provider_call
from support.provider import refusal
from support.telemetry import events, the_journal

LONG_NAME = "customer_support_" * 5 + "escalation"
TOOLS = '''
import asyncio
from harness import tool

@tool(idempotent=True)
async def read(key: str) -> str:
    """Reads."""
    await asyncio.sleep(0 if key == "quick" else 600)
    return "read"

@tool
async def send(words: str) -> str:
    """Sends."""
    await asyncio.sleep(600)
    return "sent"

@tool(idempotent=True, fallback=read)
async def cached(key: str) -> str:
    """Reads a copy."""
    raise RuntimeError("no copy")

@tool(approval=True)
async def pay(note: str) -> str:
    """Pays."""
    return "paid"
'''


@tool(approval=True)
async def pay(note: str) -> str:
    """Pays."""
    return "paid"


def open_once_it_says(page, run_id, words):
    path = f"/runs/{run_id}?update=off"
    wait_for(lambda: words in page.request.get(path).text())
    page.goto(path)
    return page.inner_text(".waiting")


def open_calls(page):
    """Each as its tool, what is said of it without the time, and its arguments."""
    lines = [each.split("\n", 1) for each in page.locator(".open-calls li").all_inner_texts()]
    return [(re.sub(r" call \d+,|, since .*", "", said), json.loads(arguments)) for said, arguments in lines]


def commands(page):
    return [shlex.split(each) for each in page.locator(".command").all_inner_texts()]


def stages(page):
    places = page.locator(".found-in.role-tool .stages").all()
    return [[re.sub(r" #\d+$", "", line) for line in each.locator("li").all_inner_texts()] for each in places]


def find(page, words):
    page.get_by_role("searchbox", name="in this run").fill(words)
    follow(page, re.compile("^Find$"))


def test_a_run_in_another_process_is_followed_through_each_wait_its_death_and_its_resumption(page, serve):
    may_reply = threading.Event()
    calls = [("read", {"key": "quick"}), ("read", {"key": MARKUP}), ("cached", {"key": "c"})]
    calls += [("send", {"words": MARKUP}), ("read", {"key": "later"})]
    provider = serve(
        lambda _: may_reply.wait(PATIENCE_SECONDS) and [provider_call(*each) for each in calls],
        refusal(429, "Slow down.", headers={"Retry-After": "100"}),
    )
    Path("slow.py").write_text(TOOLS)
    queued = page.request.get("/runs/slow")
    assert (queued.status, "no worker has begun it" in queued.text(), "refresh" in queued.headers) == (404, True, True)

    with started("run", MARKUP, "--run-id", "slow", "--tools", "slow.py", *on(provider)) as process:
        assert re.match(r"Waiting for the model scripted, since \d{4}-", open_once_it_says(page, "slow", "the model s"))
        follow(page, "Keep updating")
        may_reply.set()
        page.get_by_text("read stands in for it").wait_for()  # with no click
        follow(page, "Stop updating")
        assert "refresh" not in page.reload().headers
        assert open_calls(page) == [
            ("read no result yet", {"key": MARKUP}),
            ("cached failed, and read stands in for it", {"key": "c"}),
            ("send a write, begun", {"words": MARKUP}),
            ("read not begun, because a write comes before it", {"key": "later"}),
        ]
        assert commands(page) == []
        process.kill()

    before = open_once_it_says(page, "slow", "When it stopped, it was waiting for 4 tool calls")
    assert "began, and may have taken effect" in open_calls(page)[2][0]
    declare_dead(the_journal(), the_journal().get("slow"))
    assert open_once_it_says(page, "slow", "system_error") == before
    (command,) = commands(page)
    follow(page, "write send")
    assert json.loads(page.inner_text(".block pre")) == {"words": MARKUP}

    Path("slow.py").write_text(TOOLS.replace("600", "0.0"))
    with started(*command[1:]):
        said = open_once_it_says(page, "slow", "back-off")
    assert "after a request to scripted failed (rate_limit, HTTP 429), since" in said


def test_the_command_of_a_paused_run_goes_on_with_it(page, serve):
    Path("slow.py").write_text(TOOLS)
    provider = serve([provider_call("read", {"key": "quick"}), provider_call("pay", {"note": MARKUP})], "Paid.")
    harness("run", "Pay.", "--run-id", "held", "--tools", "slow.py", *on(provider))
    page.goto("/runs/held")

    assert open_calls(page) == [
        ("read held back with the others", {"key": "quick"}),
        ("pay needs a decision", {"note": MARKUP}),
    ]
    assert commands(page) == [["harness", "approve", "held"], ["harness", "deny", "held"]]
    assert page.get_by_role("link", name="Approve or deny it").count() == 0
    assert harness(*commands(page)[0][1:]).out == "Paid.\n"
    follow(page, "approval of pay")
    assert json.loads(page.inner_text(".block pre")) == {"note": MARKUP}


@pytest.mark.parametrize(
    ("decisions", "words"),
    [("approve approve", "Approved"), ("deny deny", "Denied"), ("approve deny", "Approved in part")],
)
def test_a_decided_run_waits_to_be_resumed(decisions, words):
    agent = Agent(ScriptedModel([call("pay", note="a"), call("pay", note="b")]), tools=[pay])
    for decision, pending in zip(decisions.split(), agent.run_sync("Pay.", run_id="held").pending, strict=True):
        assert "waits for approval of pay" in harness("show", "held").out.splitlines()[0]
        getattr(agent, decision)("held", call=pending.call)

    assert harness("show", "held").out.splitlines()[0].endswith(f": {words}, waiting to be resumed.")
    assert harness("runs", "--json").json[0]["cause"] == f"{words}, waiting to be resumed."


def test_a_run_leads_to_its_review_and_conversation_and_shows_decisions_and_scores(page):
    agent = Agent(ScriptedModel(call("pay", note=MARKUP), "No."), tools=[pay])
    agent.run_sync("Pay.", run_id="held", conversation="ann@shop:1", deps={"a": 1})
    pages = application(Site(the_journal(), str, allows_writes=True))
    with listening(pages, "viewer", "127.0.0.1", 0, ("GET",)) as url:

        def reviews():
            return re.findall(r'href="/review\?run=held">(.*?)<', page.request.get(f"{url}/runs/held").text())

        assert reviews() == ["Approve or deny it"]
        agent.deny("held", HOSTILE)
        page.goto("/runs/held")
        assert "Denied, waiting to be resumed" in page.inner_text("h1") and reviews() == []
        assert open_calls(page) == [(f"pay denied: {SPELLED}", {"note": MARKUP})]
        assert commands(page) == [["harness", "resume", "held", "--agent", "FILE.py:ATTR", "--deps", "JSON"]]

        agent.resume_sync("held")
        score("held", True, name=MARKUP, comment="At first sight.")
        score("held", False, name=MARKUP, comment=HOSTILE)
        assert reviews() == ["Mark it right or wrong"]
    page.reload()
    assert page.locator(".run-score").all_inner_texts() == [f"fail {MARKUP} {SPELLED}"]
    chat = "/conversation?name=ann%40shop%3A1&to=held#turn-held"
    assert page.get_by_role("link", name="ann@shop:1").get_attribute("href") == chat
    assert page.locator(".waiting").count() == 0


def test_a_search_says_of_each_place_where_it_entered_the_context_and_where_it_left(page):
    rows = [f"row {number} is as plain as any other" for number in range(900)]
    rows[10], rows[450] = f"first 7731 {HOSTILE}", "second 7731"

    @tool(idempotent=True)
    async def dump(key: str) -> str:
        """Dumps."""
        return "\n".join(rows) if key == "all" else f"{key} " + "word " * 150

    script = [call("dump", key=key) for key in ("all", *"abcdefgh", "last-key")]
    policy = {"result_cap": "fixed", "result_cap_tokens": 400, "summarize": False}
    run("long", *script, "Done.", tools=[dump], window=2500, policy=policy)
    cap, mask = events("long", "context.trim")[:2]
    page.goto("/runs/long/events/1")
    find(page, " 7731 ")

    assert "result of dump · entered the context at step 1" in page.inner_text(".found-in h3")
    assert f"first 7731 {SPELLED[:60]}" in page.inner_text(".found-place p")
    assert stages(page) == [
        [f"Sent in {mask.step - 2} requests, first at step 2.", f"Left the context by a mask at step {mask.step}."],
        ["Removed by the cap at step 2, so this place never reached the model."],
    ]
    assert page.locator(".stages .gone a").all_inner_texts() == [f"#{mask.seq}", f"#{cap.seq}"]
    find(page, "LAST-KEY")
    assert stages(page) == [["Sent in 1 request, first at step 11.", "Still in the context."]]
    find(page, MARKUP)
    assert (page.locator("mark").all_inner_texts(), page.locator("img, script").count()) == ([MARKUP], 0)
    find(page, "row 7731")
    assert "is in no message" in page.inner_text("main")
    assert page.request.get("/runs/long/context?q=" + "a" * 201).status == 400


def test_a_search_follows_summaries_and_earlier_turns_and_is_not_misled_by_a_notice(page):
    read_pages("summed", 12, window=2000, mask=False)
    page.goto("/runs/summed/context?q=end-0")
    assert (
        stages(page)[0][-1] == f"Left the context by a summary at step {events('summed', 'context.compress')[0].step}."
    )

    @tool(idempotent=True, max_result_tokens=100)
    async def dump() -> str:
        """Dumps."""
        return "filler " * 1000 + "3 characters left " + "filler " * 1000

    run("first", call("dump"), "Done.", tools=[dump], conversation="talk", policy={"result_cap": "fixed"})
    run("second", "Again.", conversation="talk")
    page.goto("/runs/second/context?q=characters+left")
    assert "Removed by the cap in an earlier run" in page.inner_text(".found-in")
    follow(page, "the run before")
    assert stages(page) == [["Removed by the cap at step 2, so this place never reached the model."]]


def test_each_page_is_readable_on_a_phone(page, each_database):
    @tool(idempotent=True)
    async def dump(key: str) -> str:
        """Dumps."""
        return f"{HOSTILE} {'x' * 300}\n" * 200

    script = call("dump", key="y" * 300), call("pay", note="z" * 3000)
    run("r" * 128, *script, task=HOSTILE, tools=[dump, pay], name=LONG_NAME, window=4000, user=MARKUP, tags=[MARKUP])
    result = events("r" * 128, "execute_tool")[0]
    page.set_viewport_size({"width": 360, "height": 740})
    for index, path in enumerate(("", "/context", "/context?q=alert(2)", f"/events/{result.seq}")):
        page.emulate_media(color_scheme=("light", "dark")[(index + (each_database == "postgres")) % 2])
        page.goto(f"/runs/{'r' * 128}{path}")
        assert not overflows(page), path
        texts = page.locator("dd, td.what, .found-place p, .block pre").all()[:12]
        assert min(each.bounding_box()["width"] for each in texts) > 140, path
