import html
import re
from pathlib import Path

import httpx
import pytest
from msgspec.structs import replace
from PIL import Image
from viewed import JAEGER, change, read_pages, run, viewer

from harness import Agent, File, tool
from harness.testing import Fault, ScriptedModel, call
from harness_telemetry.events import EVENTS, Checked, Event
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.rows import encode_event, insert_events
from harness_telemetry.journal.takeover import reserve
from support.cli import harness, on
from support.provider import call as provider_call
from support.shared import ROOT
from support.telemetry import events, lookup, the_journal


@pytest.fixture
def get():
    with viewer() as url, httpx.Client(base_url=url) as client:

        def get(path, status=200):
            response = client.get(path)
            assert response.status_code == status, response.text
            return html.unescape(response.text)

        yield get


def listed(page):
    return re.findall(r'type="checkbox" name="run" value="(.*?)"', page)


def append(run_id, event):
    stored = replace(event, seq=the_journal().last_seq(run_id) + 1)
    with the_journal().database.transaction() as transaction:
        insert_events(transaction, [encode_event(run_id, event.KIND, *stored.split())])


def test_each_filter_narrows_the_list(get):
    assert "no runs yet" in get("/")
    run("plain", "Done.")
    job = {"name": "other", "user": "ann", "tags": ["50%"], "conversation": "talk"}
    run("marked", Fault(401), policy={"name": "mine"}, **job)
    filters = "outcome=failure reason=model_error agent=other variant=mine user=ann tag=50%25 conversation=talk"

    assert listed(get("/?outcome=&since=1h&origin=live")) == ["marked", "plain"]
    assert {query: listed(get(f"/?{query}")) for query in filters.split()} == {q: ["marked"] for q in filters.split()}
    assert all("No run matches" in get(f"/?{query}") for query in ("until=1h", "origin=fork", "outcome=unfinished"))


def test_pages_keep_the_filter_and_hold_each_run_once(get):
    for number in range(120):
        reserve(the_journal(), RunRow(f"run{number}", "odd" if number % 2 else "even", "default", "live", number))
    first = get("/?agent=odd")
    second = get("/" + re.search(r'rel="next" href="(.*?)"', first)[1])

    assert listed(first) + listed(second) == [f"run{number}" for number in range(119, 0, -2)]
    assert (len(listed(first)), 'rel="next"' in second) == (50, False)


def test_a_wrong_address_gets_one_sentence(get):
    run("only", "Done.")
    for path, status, words in [
        ("/?page=0", 400, "numbered from 1"),
        ("/?page=" + "9" * 30, 400, "numbered from 1"),
        ("/?since=soon", 400, "since is 'soon'"),
        ("/?outcome=great", 400, "it takes success"),
        ("/?user=%00", 400, "no NUL"),
        ("/compare?run=only", 400, "two runs to compare, not 1"),
        ("/runs/absent", 404, "no run 'absent'"),
        ("/runs/only/events/99", 404, "no such event"),
        ("/runs/only/events/" + "9" * 5000, 404, "no such event"),
        ("/runs/only/events/1/text/0", 404, "no such text"),
        ("/metrics", 404, "no such page"),
    ]:
        assert words in get(path, status), path
    assert get("/runs/on") == get("/runs/last") == get("/runs/only")


def test_a_long_run_is_paged_and_its_evidence_is_found(get):
    script = [*(call("lookup", key=str(number)) for number in range(300)), call("lookup", key="crash"), "No."]
    run("long", *script, policy={"max_steps": 400})
    first = get("/runs/long")
    link, anchor = re.search(r'Evidence</dt><dd><a href="(.*?)#(.*?)"', first).groups()

    assert (first.count("<tr id="), link) == (400, "?page=3")
    assert f'id="{anchor}" class="fault evidence"' in get(f"/runs/long{link}")
    context = get("/runs/long/context")
    assert (context.count("<rect"), context.count("<tr class=")) == (151, 200)
    assert get(f"/runs/long/events/{events('long', 'chat')[-1].seq}").count("<article") == 100
    assert get("/compare?run=long&run=long").count("<th>step ") == 25


def test_a_huge_result_is_clipped_with_a_link_to_the_whole(get):
    text = "a line of the log\n" * 200_000

    @tool(idempotent=True)
    async def dump() -> str:
        """Dumps."""
        return f"{text}\x1b[0m the end"

    run("huge", call("dump"), "Done.", tools=[dump])
    paths = ["/runs/huge", "/runs/huge/context", "/compare?run=huge&run=huge"]
    assert max(len(get(path)) for path in paths + [f"/runs/huge/events/{e.seq}" for e in events("huge")]) < 30_000
    page = get(f"/runs/huge/events/{events('huge', 'execute_tool')[0].seq}")
    assert get(re.search(r'href="([^"]*)">The whole', page)[1]) == rf"{text}\x1b[0m the end"
    assert "shortened</b> result of dump" in get("/runs/huge/context")


def test_a_conversations_later_run_starts_from_the_earlier_one(get):
    run("first", call("lookup", key="kettle"), "Found.", conversation="talk")
    run("second", "Again.", task="And now?", conversation="talk")
    request = f"/runs/second/events/{events('second', 'chat')[0].seq}"

    assert re.search(r'Followed by</dt>\s*<dd><a class="id" href="/runs/second"', get("/runs/first"))
    assert re.search(r'Follows</dt>\s*<dd><a class="id" href="/runs/first"', get("/runs/second"))
    assert "value of kettle" in get(request)
    change("DELETE FROM runs WHERE run_id = 'first'")
    assert all(words in get(request) for words in ("first, which is no longer in the journal", "Again."))


def test_a_fork_is_linked_to_its_original_and_parts_from_it_at_the_edit(get, serve):
    provider = serve(provider_call("order_status", {"number": 1042}), "It is on its way.", "It is lost.")
    harness("run", "Where is it?", "--run-id", "original", "--tools", ROOT / "examples/shop.py", *on(provider))
    assert harness("fork", "original", "--step", 2, "--result", "lost at sea", "--run-id", "branch").status == 0
    sides = get(re.search(r'href="([^"]*)">side by side', get("/runs/original"))[1])

    assert re.search(r'Forked from</dt>\s*<dd><a class="id" href="/runs/original"', get("/runs/branch"))
    assert all(words in sides for words in ("step 1</a>: the result was edited", "Inherited from", "It is lost."))
    assert re.search(r"replaced</b>.*with the carrier.*\n.*added</b>.*lost at sea", get("/runs/branch/context"))
    request = get(f"/runs/branch/events/{events('branch', 'chat')[0].seq}")
    assert "lost at sea" in request and "with the carrier" not in request


def test_each_stretch_of_a_resumed_run_has_its_own_scale_and_trace(get):
    broke = run("twice", call("lookup", key="a"), Fault(402, "Insufficient Balance"))
    resumed = Agent(ScriptedModel("Done."), tools=[lookup]).resume_sync("twice")
    page = get("/runs/twice")

    assert re.findall(f'{JAEGER}(\\w+)"', page) == [resumed.trace_id, broke.trace_id]
    assert page.count('x="0.0%" width="100.0%"') == 2
    assert "value of a" in get(f"/runs/twice/events/{events('twice', 'chat')[-1].seq}")


def test_a_run_and_the_run_that_its_tool_started_link_to_each_other(get):
    @tool
    async def delegate() -> str:
        """Asks another agent."""
        return (await Agent(ScriptedModel("Yes.")).run("Is it so?", run_id="inner")).output

    run("outer", call("delegate"), "Done.", tools=[delegate])

    assert re.search(r'Called</dt>\s*<dd><a class="id" href="/runs/inner"', get("/runs/outer"))
    assert re.search(r'Called by</dt><dd><a class="id" href="/runs/outer"', get("/runs/inner"))


def test_the_same_call_with_another_result_is_told_apart_however_late_it_differs(get):
    read_pages("short", 2, words=1000)
    read_pages("long", 2, words=1001)
    page = get("/compare?run=short&run=long")

    assert "step 1</a>: the same call returns something else" in page
    assert re.findall("<mark>(.*?)</mark>", page) == ["end-0", "word end-0"]
    assert "the same at every step" in get("/compare?run=long&run=long")


def test_a_forgotten_run_shows_counts_and_timings(get):
    read_pages("gone", 12, window=2000)
    run("kept", "Done.")
    assert harness("forget", "gone").status == 0
    paths = ["/runs/gone", "/runs/gone/context", "/compare?run=gone&run=kept"]
    paths += {event.KIND: f"/runs/gone/events/{event.seq}" for event in events("gone")}.values()

    assert all("was forgotten" in get(path) for path in paths)
    assert "13 steps" in get("/runs/gone") and get("/runs/gone/context").count("<rect") == 13


def test_a_new_kind_of_event_is_shown_and_a_late_one_squeezes_nothing(get, monkeypatch):
    class Audited(Event):
        KIND = "audit"
        CONTENT = (*Event.CONTENT, "remarks")

        findings: int = 0
        remarks: tuple[str, ...] = ()

    monkeypatch.setitem(EVENTS, "audit", Audited)
    run("seen", "Done.")
    tomorrow = events("seen")[-1].ended + 86_400 * 10**9
    append("seen", Audited(started=tomorrow, ended=tomorrow, findings=3, remarks=("Looks odd.",)))
    page = get("/runs/seen")

    assert "audit (findings 3)" in page
    assert max(map(float, re.findall(r'width="([\d.]+)%"', page))) > 90
    assert "Looks odd." in get(f"/runs/seen/events/{len(events('seen'))}")


def test_a_damaged_run_is_named_and_the_others_still_open(get):
    run("torn", call("lookup", key="a"), "Done.")
    run("whole", "Done.")
    change("DELETE FROM events WHERE run_id = 'torn' AND seq = 2")

    assert "Run torn is damaged" in get("/runs/torn", 503)
    assert "Done." in get("/runs/whole")


def test_an_image_is_shown_until_it_is_forgotten():
    Image.new("RGB", (9, 9)).save("dot.png")
    run("seen", "A dot.", files=[File("dot.png", '"><script>.png')])
    with viewer() as url, httpx.Client(base_url=url) as client:
        page = client.get("/runs/seen/events/3").text
        (address,) = re.findall('<img src="(.*?)"', page)
        image = client.get(address)
        assert (image.content, image.headers["content-type"]) == (Path("dot.png").read_bytes(), "image/png")
        assert "<script>" not in page and harness("forget", "seen").status == 0
        assert client.get(address).status_code == 404


@pytest.mark.parametrize("label", [" ann ", "a" * 3000], ids=["padded", "long"])
def test_a_runs_user_and_tag_lead_to_it_however_they_are_written(get, label):
    run("mine", "Done.", user=label, tags=[label]), run("other", "Done.", user="ann", tags=["ann"])
    links = re.findall(r'href="(/runs\?(?:user|tag)=.*?)"', get("/runs/mine"))
    assert [listed(get(each)) for each in links] == [["mine"], ["mine"]]
    assert listed(get("/runs?user=ann+")) == ["other"]


def test_a_stored_score_without_a_name_leads_to_its_own_runs(get):
    run("nameless", "Done."), append("nameless", Checked(source="score", status="pass"))
    run("named", "Done."), append("named", Checked(source="score", check="thumbs", status="pass"))
    links = re.findall(r'href="([^"]*)">1 passed', get("/"))
    assert [listed(get(each)) for each in links] == [["nameless"], ["named"]]


def test_a_limit_of_900_is_no_other_setup_than_one_of_900_point_0(get):
    run("default", "Done."), run("spelled", "Done.", policy={"deadline_seconds": 900.0})
    assert "Their setups are the same" in get("/compare?run=default&run=spelled")


def test_an_excerpt_marks_the_number_that_was_asked_for_and_not_a_part_of_it(get):
    run("priced", call("lookup", key="50 cups at 12.50"), "Done.")
    assert "<mark>12.50</mark>" in get("/runs?q=12.50")
