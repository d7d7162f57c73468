"""The mcpServers file, as people and their editors write it."""

import json
import signal
import sys
from pathlib import Path

import pytest
from plain import entry, noted, survivors

from harness import McpServer, UsageError
from harness.tools.mcp.config import servers_of
from support.cli import finish, harness, on, started, wait_for
from support.provider import call


def saved(text, encoding="utf-8"):
    Path("mcp.json").write_bytes(text.encode(encoding))
    return "mcp.json"


def one(**entry):
    return json.dumps({"mcpServers": {"a": entry}})


def test_a_file_from_windows_and_vs_code_gives_the_same_servers(monkeypatch):
    monkeypatch.setenv("ZONE", "UTC")
    arguments = ["${ZONE}", "${env:ZONE}", "${NOT_SET:-x}", "${workspaceFolder}", 80]
    servers = {
        "a": {"type": "stdio", "command": "run", "args": arguments, "autoApprove": [], "tools": ["*"]},
        "b": {"type": "streamable-http", "url": "http://127.0.0.1:1/mcp", "disabled": False},
        "off": {"command": "${NOT_SET}", "disabled": True},
    }
    text = json.dumps({"inputs": [], "servers": servers}, indent=2).replace("\n", "\r\n")
    expected = (
        McpServer("a", command="run", args=["UTC", "UTC", "x", str(Path.cwd()), "80"]),
        McpServer("b", url="http://127.0.0.1:1/mcp"),
    )
    assert servers_of(saved(text, "utf-8-sig")) == servers_of({"mcpServers": servers}) == expected
    assert servers_of(servers) == servers_of(expected) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        ('{"servers": {"a": {"command": "C:\\Users\\x"}}}', "each backslash twice"),
        ('{\n// mine\n"servers": {}}', "line 2: remove the comment"),
        ('{"servers": {},}', "remove the comma"),
        ("{“servers”: {}}", "straight double quotes"),
        ('{"servers": {"a": {}, "a": {}}}', "'a' is there twice"),
        ('{"mcpservers": {"a": {"command": "x"}}}', 'no key "mcpServers"'),
        ("[]", "are listed as"),
        (one(), "either a command or a url"),
        (one(command="x", args="-y"), "args of the MCP server a must be a list"),
        (one(command="x", aproval=True), "did you mean approval?"),
        (one(command="x", approval="false"), "true or false"),
        (one(command="x", disabled="false"), "without quotes"),
        (one(command="x", timeout=60000), "a number of seconds"),
        (one(command="x", envFile=".env"), "envFile, which is not supported"),
        (one(command="x", env={"K": "${NOT_SET}"}), "NOT_SET, which is not set"),
        (one(command="x", env={"K": "${input:key}"}), "use an environment variable"),
        (one(url="localhost:1"), "starts with http://"),
        (one(url="http://127.0.0.1:1", type="sse"), "only stdio and http"),
        (one(url="http://127.0.0.1:1", headers={"K": "a\nb"}), "one line of ASCII"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(text, words):
    with pytest.raises(UsageError, match=r"^mcp\.json") as caught:
        servers_of(saved(text))
    assert words in str(caught.value)


def test_utf16_a_missing_file_and_a_name_used_twice():
    with pytest.raises(UsageError, match="save it as UTF-8"):
        servers_of(saved(one(command="x"), "utf-16"))
    with pytest.raises(UsageError, match="cannot be read"):
        servers_of("other.json")
    with pytest.raises(UsageError, match="Two MCP servers are named a"):
        servers_of([McpServer("a", command="x"), saved(one(command="y"))])


def test_without_the_extra_one_sentence_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    monkeypatch.delitem(sys.modules, "harness.tools.mcp.connection", raising=False)
    with pytest.raises(UsageError, match=r"pip install 'traced-harness\[mcp\]'"):
        servers_of(McpServer("a", command="x"))


def test_a_terminated_command_leaves_no_server_and_resumes_and_replays_elsewhere_without_the_flag(serve, tmp_path):
    provider = serve(call("hang"), call("echo", {"text": "hi"}), "done")
    config = saved(one(**entry("chatty", "stubborn")))
    with started("run", "Go.", *on(provider), "--mcp-config", config, "--run-id", "r") as process:
        wait_for(lambda: noted("calls") or process.poll() is not None)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in finish(process).err
    wait_for(lambda: not survivors())
    (elsewhere := tmp_path / "elsewhere").mkdir()
    saved(one(**entry("chatty")))
    resumed = harness("resume", "r", "--json", cwd=elsewhere)
    assert (resumed.json["output"], "Traceback" in resumed.err) == ("done", False)
    assert provider.requests[2].results[-1] == "hi"
    assert harness("replay", "r", cwd=elsewhere).status == 0
    assert len(noted("pids")) == 2
