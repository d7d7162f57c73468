"""The commands in the manual's `console` blocks run, and print what the pages show."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx

from support.cli import harness
from support.exporter import serving
from support.provider import call
from support.shared import ROOT

OLLAMA = "http://localhost:11434/v1"


def session(page):
    """Each command of a page, with the lines that are shown under it."""
    text = "".join(re.findall(r"```console\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    commands = [each.splitlines() for each in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
    assert commands, page
    return [(command, [line for line in shown if line not in ("", "…")]) for command, *shown in commands]


def check(command, shown, printed):
    """A page may leave lines out, and `…` stands for any part of one."""
    lines = iter(printed.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{command}\ndid not print\n{line}\nbut\n{printed}"


def play(page, monkeypatch, model_url=OLLAMA):
    status = 0
    for command, shown in session(page):
        line, _, file = command.replace(OLLAMA, model_url).partition(" > ")
        printed = ""
        match shlex.split(line):
            case ["make", "demo"]:  # without its install, and its four tasks, which have tests of their own
                subprocess.run([sys.executable, "examples/day.py"], check=True, capture_output=True)
                shutil.copytree(".harness", "../untouched")
            case [".", ".venv/bin/activate"]:
                pass
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case ["export", setting]:
                monkeypatch.setenv(*setting.split("="))
            case ["unset", name]:
                monkeypatch.delenv(name)
            case ["echo", text]:
                printed = text.replace("$?", str(status))
            case ["harness", "serve"]:
                with serving() as served:
                    assert "What changed" in httpx.get(served.viewer).text
            case ["harness", *arguments]:
                done = harness(*arguments)
                status, printed = done.status, done.out if file else done.out + done.err
                assert status == 0 or (status == 1 and shown), done  # a page shows the failures that it means
            case _:
                raise AssertionError(f"This test cannot run: {command}")
        if file:
            Path(file).write_text(printed, "utf-8")
        check(command, shown, printed)


def test_the_tutorial_and_the_pages_that_quote_its_day(serve, monkeypatch, tmp_path):
    def model(request):
        number = int(re.search(r"order (\d+)", request["messages"][-1]["content"], re.IGNORECASE)[1])
        return request.results[0] if request.results else call("order_status", {"number": number})

    shutil.copytree(ROOT / "examples", "clone/examples", ignore=shutil.ignore_patterns(".harness"))
    monkeypatch.chdir("clone")
    monkeypatch.delenv("HARNESS_HOME")
    play("docs/tutorial.md", monkeypatch, serve(model).url)

    with monkeypatch.context() as back:
        back.chdir(tmp_path / "clone/examples/helpdesk")
        play("docs/compare.md", monkeypatch)

    monkeypatch.setenv("HARNESS_JOURNAL", str(tmp_path / "untouched/scripted-day.db"))
    play("README.md", monkeypatch)
    play("docs/explain.md", monkeypatch)
