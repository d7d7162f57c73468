import json
import re
from pathlib import Path

import pytest

from support.cli import harness, harness_on_terminal, on
from support.otlp import dead_endpoint
from support.provider import call, refusal

TOOLS = '''
import os
from harness import tool

print("loading")

@tool(idempotent=True)
def add(a: int, b: int) -> int:
    """Add two numbers."""
    print("adding")
    os.system("echo from a subprocess")
    return helper(a, b)

def helper(a, b):
    return a + b
'''
UNRULY = "[bold]x[/nothing] :smile: \x1b]0;title\x07\x9b2J"


def test_the_answer_goes_to_stdout_and_the_last_line_to_stderr(serve, home):
    provider = serve("Five.")
    done = harness("run", "-", *on(provider), "--run-id", "sum", stdin="\ufeff2 + 3?\r\n".encode())
    assert (done.status, done.out) == (0, "Five.\n")
    assert provider.requests[0]["messages"][-1]["content"] == "2 + 3?"
    link = r"http://localhost:16686/trace/([0-9a-f]{32})"
    last = re.fullmatch(rf"success · \d+ tokens · [\d.]+ m?s · run sum · {link}\n", done.err)
    logged = [json.loads(line) for line in (home / "harness.log").read_text().splitlines()]
    assert {(line["run_id"], line["trace_id"]) for line in logged} == {("sum", last[1])}


def test_what_tools_print_does_not_spoil_json(serve):
    Path("tools.py").write_text(TOOLS)
    provider = serve(call("add", {"a": 2, "b": 3}), "Five.")
    done = harness("run", "2 + 3?", *on(provider), "--tools", "tools.py", "--json")
    assert (done.status, done.json["output"], done.json["outcome"]) == (0, "Five.", "success")
    assert provider.requests[1].results == ["5"]
    assert [each["function"]["name"] for each in provider.requests[0]["tools"]] == ["add"]
    assert done.err.splitlines()[:3] == ["loading", "adding", "from a subprocess"]


def test_a_terminal_gets_progress_in_which_model_text_stays_text(serve):
    Path("tools.py").write_text(TOOLS)
    provider = serve(call("add", {"a": 2, "b": 3}), UNRULY)
    done = harness_on_terminal("run", "2 + 3?", *on(provider), "--tools", "tools", "--stream")
    spelled = r"[bold]x[/nothing] :smile: \x1b]0;title\x07\x9b2J"
    assert done.out == spelled + "\n"
    assert "execute_tool add (ok" in done.err
    assert spelled in done.err
    assert not re.search("\x1b]|[\x07\x9b]", done.err)
    assert provider.requests[0]["stream"]


def test_a_hosted_model_without_a_key_names_the_variable():
    with dead_endpoint() as url:  # should the check ever fail, the proxy keeps the request on this machine
        done = harness("run", "Hi", "--model", "deepseek-flash", env={"HTTPS_PROXY": url, "https_proxy": url})
    assert "DEEPSEEK_API_KEY" in done.complaint


def test_an_address_where_nothing_listens_is_named():
    Path("hasty.toml").write_text("model_retries = 0")
    with dead_endpoint() as url:
        done = harness("run", "Hi", "--model", "m", "--base-url", f"{url}/v1", "--variant", "hasty.toml")
    cause, last = done.err.splitlines()
    assert (done.status, done.out) == (1, "")
    assert url.removeprefix("http://") in cause
    assert last.startswith("failure (model_error, blame: system)")


def test_an_unknown_model_is_named(serve):
    provider = serve(refusal(404, "The model does not exist.", "model_not_found"))
    done = harness("run", "Hi", "--model", "gpt-nine", "--base-url", provider.url)
    cause, _ = done.err.splitlines()
    assert done.status == 1
    assert "gpt-nine" in cause


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\ndef broken(:\n", "(tools.py, line 2)"),
        ("\nimport not_installed\n", "No module named 'not_installed' (tools.py, line 2)"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("x = 1", "tools.py has no tools"),
        (None, "There is no file tools.py"),
    ],
)
def test_a_broken_tools_file_gets_one_sentence(serve, source, words):
    if source:
        Path("tools.py").write_text(source)
    assert words in harness("run", "Hi", *on(serve("Hello.")), "--tools", "tools.py").complaint


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--base-url", "127.0.0.1:1/v1"], {}, "http"),
        (["--agent", "json:dumps"], {}, "not an Agent"),
        ([], {"HARNESS_LOG": "."}, "log"),
        ([], {"OTEL_TRACES_EXPORTER": None, "OTEL_EXPORTER_OTLP_PROTOCOL": "pigeon"}, "OTEL_EXPORTER_OTLP_PROTOCOL"),
    ],
)
def test_other_misuse_gets_one_sentence(serve, flags, env, words):
    assert (
        words
        in harness("run", "Hi", *on(serve("Hello."))[: 2 if "--base-url" in flags else 4], *flags, env=env).complaint
    )
