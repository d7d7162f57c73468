"""A journal and an export that commit 67dd3a5 wrote can be read whole, and its unfinished work goes on."""

import json
import shutil
from pathlib import Path

import httpx
import pytest
from released_shop import done, shop

from support.cli import harness, wait_for
from support.exporter import serving
from support.telemetry import the_journal

WRITTEN = Path(__file__).with_name("written")
LISTED = json.loads((WRITTEN / "runs.json").read_text())
# Each run's answer, and its number of events.
ENDED = {
    "answered": ("It has shipped.", 16),
    "failed": (None, 5),
    "reduced": ("All teapots.", 49),
    "turn-1": ("Hello, Ada.", 5),
    "turn-2": ("A teapot.", 8),
    "paused": (None, 6),
    "outage": (None, 8),
}


@pytest.fixture
def released(home):
    home.mkdir()
    shutil.copyfile(WRITTEN / "journal.db", home / "journal.db")


@pytest.fixture
def released_anywhere(each_database, released, home):
    if each_database == "postgres":
        assert harness("copy-journal", home / "journal.db").out == f"Copied {len(LISTED)} runs.\n"


def listening(heard, answer="Done."):
    def reply(prompt):
        heard.extend((each.role, each.text) for each in prompt.messages)
        return answer

    return reply


def test_the_runs_are_listed_as_they_were(released_anywhere):
    listed = harness("runs", "--json", env={"TZ": "UTC"}).json
    assert [{key: now.get(key) for key in then} for then, now in zip(LISTED, listed, strict=True)] == LISTED


@pytest.mark.parametrize("run", ENDED)
def test_a_run_is_shown_whole_and_replays_identically(released, run):
    shown = harness("show", run, "--json").json
    assert (shown["output"] or None, len(shown["events"])) == ENDED[run]
    assert harness("replay", run).out == "identical\n"


def test_a_steps_request_is_rebuilt(released):
    shown = harness("show", "turn-2", "--step", 2).out
    assert all(text in shown for text in ("Be brief.", "I am Ada.", "Order 2 holds a teapot.", "A teapot."))


def test_the_export_is_imported_with_its_earlier_turn_and_replays_identically():
    assert harness("import", WRITTEN / "export.json").out == "turn-2\n"
    listed = {(each["run_id"], each["origin"]) for each in harness("runs", "--json").json}
    assert listed == {("turn-1", "import"), ("turn-2", "import")}
    assert harness("show", "turn-2", "--json").json["output"] == "A teapot."
    assert harness("replay", "turn-2").out == "identical\n"


def test_the_metrics_go_on_from_the_saved_totals(released_anywhere):
    with serving() as served:
        # The totals were saved before the outage and the kill. The exporter itself ends the killed run.
        wait_for(lambda: served.total("harness_tasks_total") >= 7)
        outcomes = [served.total("harness_tasks_total", outcome=each) for each in ("success", "failure")]
        assert (outcomes, served.total("harness_tasks_started_total")) == ([4, 3], 8)
        assert served.total("harness_tool_calls_total", tool="lookup", status="ok") == 11
        assert served.total("harness_checks_total", source="score", status="pass") == 1
        assert served.total("gen_ai_invoke_agent_duration_seconds_count") == 7


def test_the_viewer_keeps_its_routes_and_filters(released):
    pages = {
        "/": "/runs/answered",
        "/style.css": "{",
        "/compare?run=turn-1&run=turn-2": "Hello, Ada.",
        "/runs/failed": "Bad key.",
        "/runs/answ": "It has shipped.",
        "/runs/last": "Ship order 4.",
        "/runs/reduced/context": "context.compress",
        "/runs/turn-2/events/5": "Order 2 holds a teapot.",
        "/runs/turn-1/events/2/text/1": "Hello, Ada.",
    }
    filters = "outcome=failure blame=system reason=model_error agent=agent variant=bare origin=fork user=u7"
    filters += " tag=team=blue conversation=ada since=2024-01-01 until=2020-01-01 outcome=unfinished"
    with serving() as served, httpx.Client(base_url=served.viewer, trust_env=False) as viewer:

        def page(address):
            return viewer.get(address, follow_redirects=True).raise_for_status().text

        assert [address for address, text in pages.items() if text not in page(address)] == []
        assert "/runs/reduced" in page("/")
        assert [each for each in filters.split() if "/runs/reduced" in page(f"/?{each}")] == []


async def test_the_paused_run_is_approved_and_ends(released_anywhere):
    heard = []
    agent = shop(listening(heard))
    (waiting,) = (await agent.resume("paused")).pending
    assert (waiting.tool, json.loads(waiting.arguments), done()) == ("refund", {"order": 3}, [])

    agent.approve("paused")
    result = await agent.resume("paused")
    assert (result.outcome, result.output, done()) == ("success", "Done.", ["refunded 3"])
    assert heard[1:] == [("user", "Refund order 3."), ("assistant", ""), ("tool", "refunded 3")]
    assert harness("replay", "paused").out == "identical\n"


async def test_the_killed_run_is_resumed_without_repeating_its_write(released_anywhere):
    heard = []
    result = await shop(listening(heard)).resume("killed")

    looked_up, shipped = (text for role, text in heard if role == "tool")
    assert (result.output, result.steps, done()) == ("Done.", 3, [])
    assert looked_up.startswith("Order 4 holds a teapot.")
    assert "unknown" in shipped


async def test_the_conversation_goes_on_with_its_earlier_turns(released_anywhere):
    heard = []
    result = await shop(listening(heard, "Ada.")).run("Who am I?", conversation="ada")

    assert result.output == "Ada."
    assert heard[1:] == [
        ("user", "I am Ada."),
        ("assistant", "Hello, Ada."),
        ("user", "What is in order 2?"),
        ("assistant", ""),
        ("tool", "Order 2 holds a teapot. It is fragile. It is fragile. "),
        ("assistant", "A teapot."),
        ("user", "Who am I?"),
    ]


async def test_the_conversation_grows_long_and_keeps_its_first_turns(released):
    for _ in range(10):
        heard = []
        await shop(listening(heard, "Ada.")).run("Who am I?", conversation="ada")

    assert the_journal().database.query("SELECT conversation FROM checkpoints") == [("ada",)]
    assert (heard[1], len(heard)) == (("user", "I am Ada."), 1 + 6 + 19)


def test_the_commands_run_is_resumed_with_the_settings_that_it_recorded(released, serve):
    provider = serve(lambda request: request.results[-1])
    result = harness("resume", "outage", "--base-url", provider.url, "--json").json

    (request,) = provider.requests
    assert (result["outcome"], result["output"]) == ("success", "42")
    assert (request["model"], request["temperature"], len(request["tools"])) == ("scripted", 0.5, 1)
