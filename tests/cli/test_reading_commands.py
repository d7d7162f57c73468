import pytest

from harness import Variant
from harness.display.events import describe
from harness_telemetry.events import Event
from support.cli import harness
from support.provider import call


def lookup(key: str) -> str:
    """Look up a key."""
    raise RuntimeError("[/red] disk on fire \x1b[2J")


@pytest.fixture
async def recorded(serve, agent_on):
    await agent_on(serve("Hello."), name="greeter").run("Greet", run_id="good-1", user="u1", tags=["a", "b"])
    agent = agent_on(serve(call("lookup", {"key": "k"}), "No idea."), tools=[lookup], variant=Variant(name="mine"))
    await agent.run("Find [/bold] \x1b[2J", run_id="bad-1", tags=["a"])


def test_runs_are_listed_newest_first(recorded):
    heading, bad, good = harness("runs").out.splitlines()
    assert (heading.split()[0], good.split()[0]) == ("RUN", "good-1")
    assert bad.split()[3:5] == ["partial", "tool"]
    assert bad.endswith(r"Find [/bold] \x1b[2J")


def test_each_filter_narrows_the_list(recorded):
    for flags, expected in [
        ("--outcome SUCCESS", ["good-1"]),
        ("--blame tool --since 24h", ["bad-1"]),
        ("--reason stuck", []),
        ("--variant mine", ["bad-1"]),
        ("--agent greeter", ["good-1"]),
        ("--user u1 --until 9999-01-01", ["good-1"]),
        ("--tag a --tag b", ["good-1"]),
        ("--since 2999-01-01", []),
        ("--until 1h", []),
        ("--limit 1", ["bad-1"]),
    ]:
        assert [run["run_id"] for run in harness("runs", *flags.split(), "--json").json] == expected, flags


def test_show_puts_the_cause_first_and_marks_the_evidence(recorded):
    out = harness("show", "bad").out
    lines = out.splitlines()
    assert lines[0].startswith("partial (answered, blame: tool): ")
    assert "lookup" in lines[0]
    (marked,) = [line for line in lines if line.endswith("<- evidence")]
    assert marked.startswith("│   ")
    assert "execute_tool lookup (error" in marked
    assert r"[/red] disk on fire \x1b[2J" in marked
    assert "\x1b" not in out


def test_show_as_json_has_every_event(recorded):
    shown = harness("show", "last", "--json").json
    assert (shown["run_id"], shown["output"], shown["blame"]) == ("bad-1", "No idea.", "tool")
    assert [event["seq"] for event in shown["events"]] == list(range(1, len(shown["events"]) + 1))
    assert shown["events"][shown["evidence"] - 1]["kind"] == "execute_tool"


def test_misuse_gets_one_sentence(recorded):
    assert "no run 'absent'" in harness("show", "absent").complaint
    assert "--since is 'lately'" in harness("runs", "--since", "lately").complaint


def test_reading_creates_no_journal(home):
    assert harness("runs", "--json").json == []
    assert "no journal" in harness("show", "last").complaint
    assert not home.exists()


@pytest.mark.parametrize("command", ["--help", "runs"])
def test_light_commands_import_nothing_heavy(recorded, command):
    report = harness(command, env={"PYTHONPROFILEIMPORTTIME": 1}).err
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "harness.cli.explain.runs" in imported
    heavy = (
        "prometheus_client",
        "temporalio",
        "openai",
        "aiohttp",
        "pydantic_settings",
        "opentelemetry",
        "harness.model",
        "harness.variant",
    )
    assert [name for name in imported if name.startswith(heavy)] == []


def test_an_event_without_words_of_its_own_is_told_by_its_fields():
    class Weighed(Event):
        KIND = "weigh"
        grams: int = 0

    assert describe(Weighed(seq=4, grams=12, note="Too\nlight.")) == "weigh (grams 12): Too light."
