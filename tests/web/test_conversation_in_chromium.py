"""A conversation, read as a chat."""

import io
from pathlib import Path
from urllib.parse import urlencode

import httpx
from browsing import HOSTILE, MARKUP, SPELLED, follow, overflows, serious_findings
from PIL import Image
from viewed import change, run, viewer

from harness import Agent, score, tool
from harness.testing import Fault, ScriptedModel, call
from support.cli import harness
from support.telemetry import the_journal

CHAT = "/conversation?name=chat"


@tool(approval=True)
def refund() -> str:
    """Pay back."""
    return "Paid."


def talk(turns, name="chat"):
    agent = Agent(ScriptedModel(lambda prompt: f"About {prompt.task}"))
    for number in turns:
        agent.run_sync(str(number), run_id=f"{name}-{number}", conversation=name)


def asked(page):
    return page.locator(".asked .chat-text").all_inner_texts()


def test_turns_read_oldest_first_with_their_failures_and_lead_to_their_runs(page):
    job = {"conversation": "chat", "name": "w" * 95, "user": MARKUP}
    picture = Path("<img src=x onerror=alert(1)>.png")
    Image.new("L", (8, 8)).save(picture)
    history = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello."}]
    run("one", call("lookup", key="a"), f"Yes.\n{HOSTILE}", task=HOSTILE, files=[picture], history=history, **job)
    run("two", Fault(400, MARKUP), task="And then?", **job)
    run("three", "z" * 5000, task="y" * 4001, **job)
    score("three", False, name=MARKUP)
    change("UPDATE runs SET started = started - ? WHERE run_id = 'three'", 10**12)  # another machine's clock
    change("UPDATE runs SET conversation = ?", name := f"{MARKUP} /&#")  # as received spans may name one

    page.goto("/runs/two")
    follow(page, name)
    assert page.inner_text("h1") == f"Conversation {name}"
    assert asked(page) == [SPELLED, "And then?", "y" * 4000 + "…"]
    one, two, three = page.locator(".turn").all()
    assert one.locator(".answered .chat-text").inner_text() == f"Yes.\n{SPELLED}"
    assert all(each in one.inner_text() for each in ("The caller gave 2 earlier messages.", "called lookup"))
    file = one.get_by_role("link", name=picture.name).get_attribute("href")
    assert Image.open(io.BytesIO(page.request.get(file).body())).size == (8, 8)
    assert two.get_attribute("id") == page.locator(":target").get_attribute("id")
    assert two.locator(".badge").inner_text() == "failure"
    assert two.locator(".chat-cause").inner_text().endswith(the_journal().get("two").cause)
    assert three.locator(".chat-score").inner_text() == f"fail score: {MARKUP}"
    wholes = three.get_by_role("link", name="characters").all()
    assert [page.request.get(each.get_attribute("href")).text() for each in wholes] == ["y" * 4001, "z" * 5000]
    assert page.locator("main img, main script").count() == 0

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_findings(page) == []
    page.set_viewport_size({"width": 375, "height": 700})
    assert not overflows(page)
    follow(page, "Run three")
    assert page.url.endswith("/runs/three")


def test_a_handed_off_turn_that_pauses_and_is_resumed_stays_one_turn(page):
    billing = Agent(ScriptedModel(call("refund"), "Refunded.", "Welcome."), name="billing", tools=[refund])
    desk = Agent(ScriptedModel(call("transfer_to_billing")), name="desk", handoffs=[billing])
    desk.run_sync("Refund me.", run_id="held", conversation="chat")
    page.goto(CHAT)
    assert "waits for approval of refund" in page.inner_text(".chat-cause")
    desk.approve("held")
    page.reload()
    assert page.inner_text(".chat-cause") == "paused The run waits to be resumed."

    desk.resume_sync("held")
    desk.run_sync("Thanks.", conversation="chat")
    page.reload()
    assert asked(page) == ["Refund me.", "Thanks."]
    assert page.locator(".answered .chat-text").all_inner_texts() == ["Refunded.", "Welcome."]
    assert page.locator(".answered h2").all_inner_texts() == ["billing", "billing"]
    handed, resumed = page.locator(".chat-aside").all_inner_texts()
    assert handed == "desk handed the task to billing." and resumed.startswith("Resumed at ")
    assert "refund was approved" in page.inner_text(".answered") and page.locator(".chat-cause").count() == 0


def test_forgotten_turns_leave_a_mark_and_none_of_their_words(page):
    talk(["first", "secret", "secret-too"])
    assert harness("forget", "chat-secret").status == 0
    page.goto(CHAT)
    assert asked(page) == ["first"] and "About secret" not in page.content()
    assert page.inner_text(".chat-aside") == "What came next was forgotten, from run chat-secret on."
    talk(["anew"])
    page.reload()
    assert asked(page) == ["first", "anew"] and page.inner_text(".chat-aside").endswith("went on without it.")

    assert harness("forget", "--conversation", "chat").status == 0
    gone = page.request.get(CHAT)
    assert gone.status == 404 and "A forgotten one loses its name" in gone.text()


def test_a_long_one_is_paged_and_a_page_reads_no_more_for_that(page, monkeypatch):
    def read_for(address):
        database, rows = the_journal().database, []
        query = database.query
        with monkeypatch.context() as patch:
            patch.setattr(database, "query", lambda *given: (rows.append(found := query(*given)), found)[1])
            assert page.request.get(address).ok
        return len(rows), sum(map(len, rows))

    talk(range(22))
    while_short = read_for(CHAT), read_for(f"{CHAT}&to=chat-20")
    talk(range(22, 45))
    assert (read_for(CHAT), read_for(f"{CHAT}&to=chat-43")) == while_short

    page.goto(CHAT)
    steps = [("Later", 20, 40), ("Later", 40, 45), ("Earlier", 20, 40), ("First", 0, 20)]
    for link, first, end in steps:
        follow(page, link)
        assert asked(page) == list(map(str, range(first, end)))
        assert [page.locator(f"[rel={rel}]").count() > 0 for rel in ("prev", "next")] == [first > 0, end < 45]


def test_a_bad_address_is_refused_with_its_cause(each_database):
    talk([1])
    talk([1], "other")
    cases = [
        ({}, 400, "Name the conversation"),
        ({"name": "\0"}, 400, "no NUL"),
        ({"name": "chat", "to": "a" * 1001}, 400, "up to 1,000 characters"),
        ({"name": MARKUP}, 404, "has no conversation"),
        ({"name": "chat", "from": "other-1"}, 404, "has no turn"),
    ]
    with viewer() as url:
        for query, status, cause in cases:
            response = httpx.get(f"{url}/conversation?{urlencode(query)}")
            assert (response.status_code, cause in response.text, "<img" in response.text) == (status, True, False)
