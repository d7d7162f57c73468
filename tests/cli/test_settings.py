from dataclasses import fields
from pathlib import Path

import pytest

from harness import UsageError
from harness.cli.options import AgentFlags
from harness.cli.settings import Settings
from support.cli import harness
from support.provider import call

AGENT = """
from harness import Agent, Model
agent = Agent(Model("own", base_url={url!r}), name="support", instructions="Be brief.")
"""


def test_every_flag_is_a_setting():
    assert {field.name for field in fields(AgentFlags)} <= Settings.model_fields.keys()


def test_flags_beat_the_environment_which_beats_the_file(serve):
    provider = serve("Hello.")
    lines = [f'Base-URL = "{provider.url}"', 'model = "file"', "temperature = 0.9", 'jaeger_url = "http://traces/"']
    Path("harness.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    done = harness("run", "Hi", "--temperature", 0, env={"HARNESS_MODEL": "variable", "HARNESS_TEMPERATURE": 0.5})
    assert (provider.requests[0]["model"], provider.requests[0]["temperature"]) == ("variable", 0)
    assert "http://traces/trace/" in done.err


def test_an_agent_keeps_its_model_and_takes_the_flags_beside_it(serve, tmp_path):
    provider = serve(call("ping"), "Hello.")
    Path("support.py").write_text(AGENT.format(url=provider.url))
    Path("calendar.py").write_text('def ping() -> str:\n    """Ping."""\n    return "pong"\n')
    Path("harness.toml").write_text('model = "file"')
    flags = "--agent", "support.py:agent", "--tools", "calendar.py", "--max-steps", 3
    assert harness("run", "Hi", *flags, env={"HARNESS_API_KEY": "a-key-of-some-length"}).status == 0
    assert (provider.requests[1]["model"], provider.requests[1].results) == ("own", ["pong"])
    shown = harness("show", "last", "--json").json
    assert (shown["agent"], shown["events"][0]["policy"]["max_steps"]) == ("support", 3)
    launch = shown["events"][0]["launch"]
    agent, tools = f"{tmp_path}/support.py:agent", [f"{tmp_path}/calendar.py"]
    assert launch == {"agent": agent, "tools": tools, "max_steps": 3, "folder": str(tmp_path)}


def test_the_starter_is_named_after_its_folder_and_does_not_rename_an_agent_unawares(serve, monkeypatch):
    harness("init", "garden")
    monkeypatch.chdir("garden")
    assert Settings.load().name == "garden"
    Path("support.py").write_text(AGENT.format(url=serve("Hello.").url))
    line = 'agent = "support.py:agent"\n'
    Path("harness.toml").write_text(line + 'name = "garden"')
    assert "renames the agent support to garden" in harness("run", "Hi").err
    Path("harness.toml").write_text(line)
    assert "Warning" not in harness("run", "Hi", "--name", "garden").err


def test_a_launch_gives_back_its_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("HARNESS_TOOLS", "one.py, some.module")
    monkeypatch.setattr("sys.path", [])
    again = Settings.of_launch(Settings.load({"model": "m", "variant": "mine.toml", "stream": False}).launch())
    tools = (f"{tmp_path}/one.py", "some.module")
    assert again == Settings(model="m", variant=f"{tmp_path}/mine.toml", stream=False, tools=tools)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'modle = "m"', "unknown setting 'modle': did you mean model?"),
        (b'api_key = "hunter2hunter2"', "must not hold a key: remove api_key,"),
        (b'max_steps = "many"', "max_steps in harness.toml is 'many', but it should be a valid integer"),
        (b"model = m", "not valid TOML"),
        ('model = "m"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_in_the_file_is_named(content, words):
    Path("harness.toml").write_bytes(content)
    with pytest.raises(UsageError) as raised:
        Settings.load()
    assert words in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_bad_value_is_named_by_where_it_came_from(monkeypatch):
    with pytest.raises(UsageError, match="--max-steps is 0, but it should be greater than 0"):
        Settings.load({"max_steps": 0})
    monkeypatch.setenv("HARNESS_CONTEXT_WINDOW", "8k")
    with pytest.raises(UsageError, match="HARNESS_CONTEXT_WINDOW is '8k'"):
        Settings.load()
