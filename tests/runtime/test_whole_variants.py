"""Variants that set instructions, the model and the tools, against scripted providers."""

import json
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

from harness import Agent, McpServer, UsageError, Variant, tool
from harness.agent import router_of
from harness.evals.experiment import Arm, Experiment
from harness.evals.suite import read_suite
from harness.fleet.delivery import Delivery
from harness.fleet.workflow import Order
from harness.testing import ScriptedModel
from support.cli import harness, on
from support.provider import call
from support.shared import ROOT
from support.telemetry import events, span_text, the_journal

WARM = Variant(name="warm", instructions="Be WARM, Zebedee.", model="Big", temperature=0.2, tools=["look", "refund"])
AS_WARM = ("Be WARM, Zebedee.", "Big", 0.2, ["look", "refund"])
AS_ITSELF = ("Be brief.", "scripted", None, ["look", "refund", "wipe"])
AGENT = '''
from harness import Agent, Model

def look() -> str:
    """Look."""
    return "seen"

def wipe() -> str:
    """Wipe."""
    return "wiped"

agent = Agent(Model("scripted", base_url="{}", api_key="sk-of-the-agent"), instructions="Be brief.", tools=[look, wipe])
'''


def look() -> str:
    """Look."""
    return "seen"


@tool(approval=True)
def refund() -> str:
    """Refund."""
    return "refunded"


def wipe() -> str:
    """Wipe."""
    return "wiped"


def asked(request):
    first = request["messages"][0]
    tools = [each["function"]["name"] for each in request.get("tools", ())]
    return first["content"] if first["role"] == "system" else "", request["model"], request.get("temperature"), tools


@pytest.fixture
def shop(agent_on):
    def build(provider, variant, **others):
        return agent_on(provider, instructions="Be brief.", tools=[look, refund, wipe], variant=variant, **others)

    return build


@pytest.fixture
def files():
    def write(provider):
        Path("shop.py").write_text(AGENT.format(provider.url))
        Path("variants").mkdir()
        Path("variants/warm.md").write_bytes(b"\xef\xbb\xbfBe WARM.\r\nAlways.\r\n")
        keys = 'instructions_file = "warm.md"\nmodel = "Big"\ntemperature = 0.2\ntools = ["look"]'
        Path("variants/warm.toml").write_text(keys)
        return "Be WARM.\nAlways.", "Big", 0.2, ["look"]

    return write


def test_text_stays_as_written_and_a_plain_variant_is_as_released():
    variant = Variant(instructions="None", model="OFF", tools=["B", "a"])
    assert (variant.instructions, variant.model) == ("None", "OFF")
    assert {variant: 1}[variant.replace(tools=("a", "B"))] == 1
    new = dict.fromkeys(("stop_runaways", "read_text_calls", "second_look", "refuse_copies"), False)
    assert Variant(result_cap="scaled", reflect="on_trouble", **new).fingerprint == "2746f0fa4faa"
    changes = [{"instructions": ""}, {"instructions": "a"}, {"model": "a"}, {"temperature": 0}, {"tools": []}, {}]
    assert len({Variant(**each).fingerprint for each in changes}) == len(changes)


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ('tools = "look"', "list of names"),
        ('tools = ["lok"]', "Did you mean 'look'"),
        ("instructions = false", "valid string"),
        ('instructions_file = "gone.md"', "gone.md cannot be read"),
        ('instructions = "a"\ninstructions_file = "v.toml"', "Keep one"),
        ('base_url = "http://127.0.0.1/v1?key=hunter2"', "no user, password or query"),
        ('api_key = "hunter2"', "must not hold a key"),
        ('base_url = "https://api.deepseek.com"', "Set DEEPSEEK_API_KEY"),
        ("temperature = -1", "greater than or equal to 0"),
    ],
)
def test_a_bad_variant_is_refused_when_the_agent_is_made(keys, says, monkeypatch):
    monkeypatch.setenv("HARNESS_API_KEY", "sk-of-the-agent")
    Path("v.toml").write_text(keys)
    with pytest.raises(UsageError, match=says) as raised:
        Agent(ScriptedModel(), tools=[look], variant="v.toml")
    assert "hunter2" not in str(raised.value)


async def test_each_share_of_traffic_gets_its_own_parts_and_facts_lack_the_instructions(serve, shop, observed):
    provider = serve("Done.")
    agent = shop(provider, {WARM: 1, "default": 1})
    for number in range(8):
        await agent.run("Go.", run_id=f"r{number}")
    names = [the_journal().get(f"r{number}").variant for number in range(8)]
    assert set(names) == {"warm", "default"}
    assert list(map(asked, provider.requests)) == [AS_WARM if name == "warm" else AS_ITSELF for name in names]
    assert "Zebedee" not in repr(the_journal().events(f"r{names.index('warm')}", False)) + span_text(observed.spans())


async def test_another_server_gets_none_of_the_agents_secrets(serve, shop, monkeypatch):
    monkeypatch.setenv("HARNESS_API_KEY", "sk-of-the-agent")
    own, other = serve("Done."), serve("Done.")
    model = {"extra_headers": {"x-team": "blue"}, "extra_body": {"temperature": 1, "seed": 7}}
    for variant in (WARM, WARM.replace(base_url=own.url), WARM.replace(base_url=other.url)):
        await shop(own, variant, model=model).run("Go.")
    assert [asked(each) for each in (*own.requests, *other.requests)] == [AS_WARM] * 3
    sent = [(each["authorization"], each["x-team"]) for each in own.headers]
    assert (sent, own.requests[1]["seed"]) == ([("Bearer sk-of-the-agent", "blue")] * 2, 7)
    assert not {"authorization", "x-team", "seed"} & {*map(str.lower, other.headers[0]), *other.requests[0]}


@pytest.mark.parametrize("fallback", ["wipe", wipe])
async def test_a_tool_that_is_not_offered_is_neither_called_nor_fallen_back_on(serve, agent_on, fallback):
    @tool(fallback=fallback)
    def broken() -> str:
        """Fail."""
        raise OSError("down")

    provider = serve([call("wipe"), call("broken")], "Done.")
    await agent_on(provider, tools=[broken, wipe], policy={"tools": ["broken"], "reflect": "never"}).run(
        "Go.", run_id="r"
    )
    assert [each.status for each in events("r", "execute_tool")] == ["unknown_tool", "error"]
    assert "wipe" not in provider.requests[1].results[1]


async def test_mcp_tools_are_chosen_once_they_are_listed(serve, agent_on):
    server = McpServer("plain", command=sys.executable, args=["-S", str(ROOT / "tests/tools/mcp/plain_server.py")])
    provider = serve("Done.")
    await agent_on(provider, tools=[look], mcp_servers=server, policy={"tools": ["echo"]}).run("Go.")
    result = await agent_on(provider, mcp_servers=server, policy={"tools": ["ecko"]}).run("Go.")
    assert [asked(each)[3] for each in provider.requests] == [["echo"]]
    assert (result.outcome, "Did you mean 'echo'" in result.cause) == ("failure", True)


@pytest.mark.parametrize("today", [WARM, WARM.replace(instructions="Edited.", model="Small", tools=[]), Variant()])
@pytest.mark.parametrize("is_queued", [False, True])
async def test_a_resumed_run_keeps_its_parts_and_its_output_type(serve, shop, today, is_queued):
    class Answer(BaseModel):
        done: bool

    provider = serve(call("refund"), '{"done": true}')
    await shop(provider, WARM, output_type=Answer).run("Go.", run_id="r")
    agent = shop(provider, today, output_type=Answer)
    agent.approve("r")
    delivery = Delivery(router_of(agent), the_journal(), Order("r"), 1, 0, False, lambda: False)
    result = await (delivery.run() if is_queued else agent.resume("r"))
    before, after = map(asked, provider.requests)
    assert (result.output, after, after[1:]) == (Answer(done=True), before, AS_WARM[1:])
    assert after[0].startswith(WARM.instructions)
    assert '"done"' in after[0]
    assert len({each.fingerprint for each in events("r", "start")}) == 1


def test_forks_and_replays_have_the_recorded_parts_unless_told_otherwise(serve, files):
    provider = serve("Done.")
    warm, own = files(provider), ("Be brief.", "scripted", None, ["look", "wipe"])
    harness("run", "Go.", "--agent", "shop.py:agent", "--variant", "variants/warm.toml", "--run-id", "r")
    assert harness("replay", "r", "--variant", "variants/warm.toml").out == "identical\n"
    Path("variants/warm.md").write_text("Edited.")
    assert harness("replay", "r").out == "identical\n"
    assert "+Edited." in harness("replay", "r", "--variant", "variants/warm.toml").out
    Path("small.toml").write_text('model = "Small"')
    assert "another model" in harness("replay", "r", "--variant", "small.toml").out
    for flags in ((), ("--variant", "default"), ("--variant", "variants/warm.toml"), ("--model", "Small")):
        assert harness("fork", "r", "--step", 1, *flags).status == 0
    expected = [warm, warm, own, ("Edited.", *warm[1:]), (warm[0], "Small", *warm[2:])]
    assert list(map(asked, provider.requests)) == expected


def test_a_fork_under_another_variant_drops_instructions_that_the_agent_never_had(serve):
    provider = serve("Done.")
    Path("warm.toml").write_text('instructions = "Be WARM."')
    harness("run", "Go.", *on(provider), "--variant", "warm.toml", "--run-id", "r")
    harness("fork", "r", "--step", 1, "--variant", "default")
    harness("fork", "r", "--step", 1, "--instructions", "Be cold.")
    assert [asked(each)[0] for each in provider.requests] == ["Be WARM.", "", "Be cold."]


def test_a_comparison_runs_again_only_what_an_edit_changed(serve, files):
    provider = serve("Done.")
    warm = files(provider)
    Path("suite.jsonl").write_text(json.dumps({"task": "Go.", "contains": "Done"}))
    command = ("compare", "suite.jsonl", "--agent", "shop.py:agent", "--repeats", 1, "--variant", "variants/warm.toml")
    assert harness(*command, "--variant", "default").status == 0
    assert sorted(asked(each)[0] for each in provider.requests) == [warm[0], "Be brief."]
    Path("variants/warm.md").write_text("Edited.")
    harness(*command, "--variant", "default")
    assert [asked(each)[0] for each in provider.requests[2:]] == ["Edited."]
    harness(*command, "--ablate")
    assert len(provider.requests) > 10
    assert all(asked(each) == ("Edited.", *warm[1:]) for each in provider.requests[3:])
    shown = harness("variants", "default", "variants/warm.toml").out.splitlines()
    assert [line.split()[0] for line in shown[1:]] == ["instructions", "model", "temperature", "tools", "fingerprint"]
    assert "Edited." in shown[1]


def test_a_model_beside_an_agent_keeps_its_endpoint_and_a_repeated_flag_is_warned_of(serve, files):
    provider = serve("Done.")
    files(provider)
    done = harness("run", "Go.", "--agent", "shop.py:agent", "--model", "a", "--model=b", "--tag", "x", "--tag", "y")
    assert [line for line in done.err.splitlines() if "Warning" in line] == [
        "harness: Warning: --model takes one value, and was given 2 times. The last one counts."
    ]
    assert (asked(provider.requests[0])[1], provider.headers[0]["authorization"]) == (
        "b",
        "Bearer sk-of-the-agent",
    )
    assert (
        "DEEPSEEK_API_KEY" in harness("run", "Go.", "--agent", "shop.py:agent", "--model", "deepseek-flash").complaint
    )
    assert "--limit takes one value" in harness("runs", "--limit", 1, "--limit", 2).err


def test_a_model_beside_an_agent_goes_where_openai_base_url_says(serve, files, monkeypatch):
    own, gateway = serve("Done."), serve("Done.")
    files(own)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-gateway")
    for provider, key in ((gateway, "sk-of-the-gateway"), (own, "sk-of-the-agent")):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/")
        assert harness("run", "Go.", "--agent", "shop.py:agent", "--model", "other").status == 0
        assert [each["authorization"] for each in provider.headers] == [f"Bearer {key}"]


async def test_the_agents_own_model_judges_every_variant(serve, shop):
    provider = serve("Done.")
    Path("suite.csv").write_text("question,judge\nGo.,Is polite\n")
    arms = [Arm(shop(provider, WARM), each) for each in (WARM, Variant())]
    await Experiment(arms, read_suite(Path("suite.csv")).cases).run(1, lambda: None)
    assert {each["model"] for each in provider.requests if "rubric" in asked(each)[0]} == {"scripted"}


@pytest.mark.parametrize(("name", "kinds"), [("warm", ["instructions"]), ("cold", ["variant"])])
async def test_changes_names_a_variants_new_instructions(name, kinds):
    model = ScriptedModel(lambda prompt: "no" if "COLD" in prompt.messages[0].text else "yes")
    before = Variant(name="warm", instructions="Be WARM.", check_retries=0)
    for variant in (before, before.replace(name=name, instructions="Be COLD.")):
        agent = Agent(model, variant=variant, checks=[lambda answer: answer == "yes"])
        for _ in range(30):
            await agent.run("Go.")
    suspects = harness("changes", "--name", "agent", "--json").json["suspects"]
    assert [each["kind"] for each in suspects[:1]] == kinds
    assert any("Be COLD" in each["says"] for each in suspects)
