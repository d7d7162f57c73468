import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from browsing import HOSTILE, MARKUP, SPELLED, follow, overflows, serious_findings
from viewed import change, run, viewer

from harness import Agent, UsageError, score, tool
from harness.testing import ScriptedModel, call
from harness.web.server import viewing
from harness_telemetry.journal import connect, locate
from support.cli import harness, wait_for
from support.exporter import serving
from support.otlp import Receiver
from support.telemetry import events, the_journal

LONG_NAME = "customer_support_" * 5 + "escalation"


@pytest.fixture
def url():
    with viewing(the_journal(), "127.0.0.1", 0, str, allows_writes=True) as address:
        yield address


@pytest.fixture
def page(browser, each_database, url):
    """As the viewer's other pages are tested, but a refused form is no trouble."""
    troubles = []
    with browser.new_context(base_url=url) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: "status of 40" in message.text or troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or troubles.append(request.url))
        yield page
    assert troubles == []


def payer(*script):
    """An agent whose payments need approval, and the list of those that it made."""
    paid = []

    @tool(approval=True)
    async def pay(note: str) -> str:
        """Pays."""
        paid.append(note)
        return "paid"

    return Agent(ScriptedModel(*script), tools=[pay]), paid


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def press_access_key(page, key):
    """Playwright sends no character while Alt is held, and Chromium finds an access key by its character."""
    with page.expect_navigation():
        event = {"type": "keyDown", "modifiers": 1, "key": key, "text": key, "unmodifiedText": key}
        page.context.new_cdp_session(page).send("Input.dispatchKeyEvent", event)


def where(page):
    return page.inner_text("h1"), page.inner_text(".cause .id")


def reviews(run_id):
    return [(each.status, each.detail) for each in events(run_id, "check") if each.check == "review"]


def decisions(run_id):
    return [each.status for each in events(run_id, "approval") if each.status != "requested"]


def form_at(address):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', httpx.get(address).text))


@contextmanager
def other_site(html):
    Path("index.html").write_text(html)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_keys_step_through_the_unscored_while_runs_leave_and_arrive(page):
    for name in "abcd":
        run(name, "Done.")
    change("UPDATE runs SET started = 5 WHERE run_id IN ('a', 'b')")
    page.goto("/review?scored=none")
    assert where(page) == ("Run 1 of 4", "d")
    page.get_by_role("searchbox").press_sequentially("wrong")
    page.keyboard.press("Escape")
    press(page, "r")
    assert where(page) == ("Run 1 of 3", "c")
    run("late", "Done.")
    press(page, "j")
    assert where(page) == ("Run 3 of 4", "b")
    page.keyboard.type("cwrong jar\nor worse")
    page.keyboard.press("Escape")
    press(page, "w")
    assert (where(page), "Marked wrong" in page.inner_text(".marked")) == (("Run 3 of 3", "a"), True)
    press(page, "b")
    assert where(page) == ("A run outside the filter: 2 newer, 1 older", "b")
    press(page, "k")
    assert where(page) == ("Run 2 of 3", "c")
    press(page, "j")
    page.keyboard.type("cfine")
    press_access_key(page, "r")
    assert page.inner_text("h1") == "That was the filter's oldest run"
    follow(page, "Start again")
    assert where(page) == ("Run 1 of 2", "late")
    assert list(map(reviews, "abcd")) == [[("pass", "fine")], [("fail", "wrong jar\nor worse")], [], [("pass", "")]]


def test_counting_stops_in_a_long_filter_but_stepping_does_not(url, monkeypatch):
    monkeypatch.setattr("harness.web.stepping.MOST_COUNTED", 2)
    for name in "abcde":
        run(name, "Done.")
    texts = [httpx.get(f"{url}/review?run={name}").text for name in "ecb"]
    headings = ["Run 1 of over 2", "Run 3 of 5", "A run with over 2 newer, 1 older"]
    assert [re.search("<h1>(.*)</h1>", each)[1] for each in texts] == headings
    assert [re.search(r'rel="next" href="/review\?run=(\w)', each)[1] for each in texts] == [*"dba"]


def test_without_javascript_a_search_is_marked_and_a_call_is_denied(browser, url):
    for name, task in ("a", "Find the parcel."), ("b", "Other."), ("c", "Lost parcel."):
        run(name, "Done.", task=task, conversation=f"chat@{name}")
    agent, paid = payer(call("pay", note="rent"), lambda request: request.results[-1])
    agent.run_sync("Pay.", run_id="held")
    with browser.new_context(base_url=url, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto("/review?q=parcel")
        assert (where(page), page.locator("kbd:visible").count()) == (("Run 1 of 2", "c"), 0)
        page.get_by_label("Comment").fill("No.")
        press_access_key(page, "w")
        page.reload()
        assert (where(page), reviews("c"), reviews("a")) == (("Run 2 of 2", "a"), [("fail", "No.")], [])
        follow(page, "its conversation")
        assert "chat@a" in page.inner_text("h1")

        page.goto("/review?outcome=paused")
        page.get_by_role("checkbox").check()
        page.get_by_label("Reason").fill("Too much.")
        follow(page, "Deny")
        assert page.inner_text(".cause .words") == "Denied, waiting to be resumed."
    assert ("Too much." in agent.resume_sync("held").output, paid) == (True, [])


def test_hostile_text_stays_text_on_pages_that_are_accessible_and_fit_a_phone(page, each_database):
    labels = {"user": HOSTILE, "tags": [MARKUP], "name": LONG_NAME}
    run("one", call("lookup", key=MARKUP), call("lookup", key="missing"), HOSTILE, task=HOSTILE, **labels)
    score("one", False, name=MARKUP, comment=HOSTILE)
    note = f"{'x' * 7000}{MARKUP}"
    payer([call("pay", note=note), call("pay", note="b")])[0].run_sync(HOSTILE, run_id="held")

    def check():
        for scheme, width in ("light", 1280), ("dark", 375):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert (overflows(page), page.locator("main img").count()) == (False, 0)
            assert each_database == "postgres" or serious_findings(page) == []

    page.goto("/review?" + str(httpx.QueryParams(tag=MARKUP)))
    assert page.locator(".passage").all_inner_texts() == [SPELLED] * 2
    assert f"value of {MARKUP}" in page.inner_text(".brief-calls") and SPELLED in page.inner_text(".given-scores")
    check()
    page.get_by_label("Comment").fill(f"</textarea>{HOSTILE}")
    follow(page, "Wrong")
    assert reviews("one") == [("fail", f"</textarea>{HOSTILE}")]
    check()

    page.goto("/review?run=held")
    page.get_by_label("Reason").fill(f"</textarea>{MARKUP}")
    follow(page, "Deny")
    assert "tick at least one call" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Reason").input_value() == f"</textarea>{MARKUP}"
    page.get_by_role("checkbox").last.check()
    follow(page, "Deny")
    assert json.loads(page.locator(".open-calls pre").first.inner_text()) == {"note": note}
    assert f"denied: </textarea>{MARKUP}" in page.inner_text(".open-calls")
    check()


def test_no_key_approves_but_a_tick_and_the_button_do(page):
    agent, paid = payer([call("pay", note="rent"), call("pay", note="gift")], "Done.")
    agent.run_sync("Pay.", run_id="held")
    page.goto("/review")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    for key in [*"rwayd", "Enter", "t", "Space", "Enter", *"rwayd"]:
        page.keyboard.press(key)
    assert page.locator("button[accesskey], input[accesskey]").count() == 0
    follow(page, "Approve")
    assert (len(posts), decisions("held")) == (1, ["approved"])
    page.get_by_role("checkbox").check()
    follow(page, "Approve")
    assert page.inner_text(".cause .words") == "Approved, waiting to be resumed."
    assert (page.inner_text(".command"), paid) == ("harness resume held --agent FILE.py:ATTR", [])
    assert (agent.resume_sync("held").outcome, paid) == ("success", ["rent", "gift"])


def test_a_stale_page_decides_nothing_and_keeps_what_was_typed(page):
    agent, paid = payer([call("pay", note="rent"), call("pay", note="gift")], call("pay", note="yacht"), "Done.")
    first, _ = agent.run_sync("Pay.", run_id="held").pending
    page.goto("/review?run=held")
    agent.deny("held", call=first.call)
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_label("Reason").fill("Looks fine.")
    follow(page, "Approve")
    assert "has been decided since" in page.get_by_role("alert").inner_text()
    assert decisions("held") == ["denied"]

    agent.approve("held")
    agent.resume_sync("held")
    page.get_by_role("checkbox").check()
    follow(page, "Approve")
    assert "has gone on since" in page.get_by_role("alert").inner_text()
    assert "yacht" in page.inner_text(".open-calls") and not page.get_by_role("checkbox").is_checked()
    assert page.get_by_label("Reason").input_value() == "Looks fine."
    assert (decisions("held"), paid) == (["denied", "approved"], ["gift"])


def test_of_reviewers_who_decide_at_once_only_one_is_told_that_it_worked(each_database, url):
    pending = payer([call("pay", note="rent"), call("pay", note="gift")])[0].run_sync("Pay.", run_id="held").pending
    form = form_at(address := f"{url}/review?run=held") | {"call": [each.call for each in pending]}
    verdicts = ["approve", "deny"] * 4
    with httpx.Client() as client, ThreadPoolExecutor(8) as pool:
        statuses = list(
            pool.map(lambda each: client.post(address, data=form | {"verdict": each}).status_code, verdicts)
        )
    assert sorted(statuses) == [303] + [409] * 7
    assert decisions("held") == [{"approve": "approved", "deny": "denied"}[verdicts[statuses.index(303)]]] * 2


def test_another_sites_form_is_refused_even_with_the_token(browser, url):
    run("one", "Done.")
    fields = form_at(address := f"{url}/review?run=one") | {"verdict": "wrong"}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    with other_site(f'<form method="post" action="{address}">{inputs}<button>Send</button></form>') as port:
        for host in "localhost", "127.0.0.1":
            with browser.new_page() as page:
                page.goto(f"http://{host}:{port}/")
                follow(page, "Send")
                assert "came from another site" in page.inner_text("main")
    for origin in "null", "http://127.0.0.1:1":  # as a browser says it beyond loopback, without Sec-Fetch-Site
        assert httpx.post(address, data=fields, headers={"Origin": origin}).status_code == 403
    assert reviews("one") == []
    assert httpx.post(address, data=fields, headers={"Origin": url}).status_code == 303


def test_a_bad_form_is_refused_by_name_and_a_repeated_one_counts_once(each_database, url):
    run("one", "Done.")
    form = form_at(address := f"{url}/review?run=one") | {"verdict": "right", "comment": "Keep me."}
    for to, changes, status, words in [
        (address, {"token": ""}, 403, "Send it again"),
        (address, {"token": "é"}, 403, "Send it again"),
        (address, {"edition": "0"}, 409, "has gone on since"),
        (address, {"verdict": "maybe"}, 400, "must be right, wrong"),
        (address, {"verdict": "approve", "call": 3}, 409, "no call that can be decided"),
        (address, {"comment": "Keep me." * 12_501}, 400, "at most 100,000 characters"),
        (f"{address}&since=soon", {}, 400, "The filter since"),
        (f"{url}/review?run=gone", {}, 404, "has no run"),
        (f"{url}/review?run=%00", {}, 404, "has no run"),
    ]:
        refused = httpx.post(to, data=form | changes)
        assert (refused.status_code, words in refused.text, "Keep me." in refused.text) == (status, True, True), words
    assert httpx.post(address, data=form | {"comment": "x" * 2_000_000}).status_code == 413
    assert httpx.post(address, json=form).status_code == 415
    assert reviews("one") == []
    assert [httpx.post(address, data=form).status_code for _ in range(2)] == [303] * 2
    assert reviews("one") == [("pass", "Keep me.")]


def test_runs_that_cannot_be_marked_or_decided_here_say_so(url):
    for name in "queued", "imported", "forgotten":
        payer(call("pay", note="rent"))[0].run_sync("Pay.", run_id=name, deps={"key": 1})
    run("running", "Done.")
    change("UPDATE runs SET queued = 1 WHERE run_id = 'queued'")
    change("UPDATE runs SET origin = 'import' WHERE run_id = 'imported'")
    assert harness("forget", "forgotten").status == 0
    change("UPDATE runs SET outcome = '' WHERE run_id = 'running'")
    said = {"queued": "--deps JSON", "imported": "not resumed", "forgotten": "was forgotten", "running": "has ended"}
    for name, words in said.items():
        text = httpx.get(f"{url}/review?run={name}").raise_for_status().text
        assert (words in text, 'name="verdict"' in text) == (True, False), name
    assert "No run to review" in httpx.get(f"{url}/review?agent=nobody").text


def test_review_is_off_unless_asked_for_and_only_its_page_may_run_a_script(url):
    run("one", "Done.")
    form = form_at(f"{url}/review") | {"verdict": "right"}
    with viewer() as reading:
        assert "harness serve --review" in httpx.get(f"{reading}/review").text
        assert httpx.post(f"{reading}/review?run=one", data=form).status_code == 405
    policies = [httpx.get(url + path).headers["Content-Security-Policy"] for path in ("/review", "/runs/one")]
    assert ["script-src" in each for each in policies] == [True, False]
    with pytest.raises(UsageError, match="set HARNESS_JOURNAL"):
        viewing(connect(locate("other.db")), "127.0.0.1", 0, str, allows_writes=True)


def test_a_mark_reaches_the_runs_trace_and_the_metrics():
    result = run("one", "Done.")
    with Receiver() as receiver, serving("--review", env=receiver.env) as served:
        address = f"{served.viewer}/review?run=one"
        httpx.post(address, data=form_at(address) | {"verdict": "wrong"})
        wait_for(lambda: receiver.spans and served.total("harness_checks_total", source="score"))
        assert served.total("harness_checks_total", source="score", status="fail") == 1
    assert [(span.name.split()[0], span.trace_id) for span in receiver.spans] == [("check", result.trace_id)]
