"""The file tools stay inside their folder."""

import os
from pathlib import Path

import pytest

from harness import ToolError, UsageError
from harness.cli.agents import build_agent
from harness.cli.settings import Settings
from harness.tools.builtin import files, write_file
from support.provider import call


@pytest.fixture
def folder(tmp_path, monkeypatch):
    root = tmp_path / "work"
    monkeypatch.setenv("HARNESS_HOME", str(root / "state"))
    hidden = [".env", "sub/.env.local", "prod.ENV", ".git/config", "state/notes", "../outside", "../work-2/file"]
    for name, text in {"a.txt": "one\r\nTwo words", "sub/b.txt": "two", **dict.fromkeys(hidden, "two secrets")}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    links = {"out": "../outside", "up": "..", "settings": ".env", "loop": "loop", "new": "../new", "sub/again": ".."}
    for name, target in links.items():
        (root / name).symlink_to(target)
    return root


def test_list_read_and_search_show_only_what_is_allowed(folder):
    list_files, read_file, search_files = files(folder)
    assert list_files() == "a.txt\nsub/"
    assert list_files("sub") == "sub/again/\nsub/b.txt"
    assert read_file("sub/again/a.txt") == read_file(str(folder / "a.txt")) == "one\nTwo words"
    assert search_files("TWO") == "a.txt:2: Two words\nsub/b.txt:1: two"
    assert search_files(".*") == "Nothing was found."


OUTSIDE = ["../outside", "../work-2/file", "out", "up/outside", "new", "loop/../out", "loop/../up/outside"]
PRIVATE = [".env", "sub/.env.local", "prod.ENV", "settings", ".git/config", "state/notes", "sub/../.env", "a\0"]


@pytest.mark.parametrize("path", OUTSIDE + PRIVATE)
def test_no_tool_reaches_outside_or_into_private_files(folder, path):
    list_files, read_file, search_files = files(folder)
    write = write_file(folder)
    for use in (list_files, read_file, lambda path: search_files("two", path), lambda path: write(path, "x")):
        with pytest.raises(ToolError, match=r"outside the folder|is private|loop of links|not a valid path"):
            use(path)
    assert (folder.parent / "outside").read_text() == (folder / ".env").read_text() == "two secrets"


def test_limits_and_files_that_are_not_text(folder):
    list_files, read_file, search_files = files(folder)
    (folder / "big").write_bytes(b"x" * 1_000_001)
    (folder / "binary").write_bytes(b"x\0")
    (folder / "wide").write_text("wide", "utf-16")
    (folder / "marked").write_text("marked", "utf-8-sig")
    os.mkfifo(folder / "pipe")
    refusals = {"big": "larger than", "binary": "not a text", "pipe": "not a text", "sub": "a folder", "no": "exist"}
    for name, words in (refusals | {"wide": "UTF-8"}).items():
        with pytest.raises(ToolError, match=words):
            read_file(name)
    assert search_files("marked") == "marked:1: marked\n(Files too large to search: 1.)"
    for number in range(501):
        (folder / "sub" / str(number)).write_text("many")
    assert list_files("sub").splitlines()[500:] == ["(Only the first 500 are shown.)"]
    assert search_files("many").splitlines()[50:] == ["(Only the first 50 are shown.)"]
    with pytest.raises(ToolError, match="larger than"):
        write_file(folder)("c", "x" * 1_000_001)


async def test_a_write_waits_for_approval_and_never_replaces_the_journal(folder, serve, agent_on):
    writes = [call("write_file", {"path": path, "text": "né"}) for path in ("made/c.txt", "runs.db", "runs.db-wal")]
    provider = serve(writes, "done")
    agent = agent_on(provider, tools=[write_file(folder)], journal=folder / "runs.db")
    paused = await agent.run("Go.")
    assert (paused.outcome, (folder / "made").exists()) == ("paused", False)
    agent.approve(paused.run_id)
    await agent.resume(paused.run_id)
    assert (folder / "made/c.txt").read_bytes() == "né".encode()
    assert provider.requests[1].results[1:] == ["Refused: runs.db is private.", "Refused: runs.db-wal is private."]


def test_a_write_keeps_the_mode_and_does_not_pass_through_a_hard_link(folder):
    (folder / "linked").hardlink_to(folder.parent / "outside")
    (folder / "linked").chmod(0o700)
    write_file(folder)("linked", "x")
    assert ((folder / "linked").stat().st_mode & 0o777, (folder / "linked").read_text()) == (0o700, "x")
    assert (folder.parent / "outside").read_text() == "two secrets"


def test_names_in_the_environment_keep_their_hosts_and_are_recorded_with_whole_folders(folder, monkeypatch):
    monkeypatch.setenv("HARNESS_TOOLS", "files:work, http:a.test, b.test:81,calculator,write_file,http:c.test")
    settings = Settings.load({"model": "m", "base_url": "http://127.0.0.1:1"})
    assert settings.launch()["tools"] == [
        f"files:{folder}",
        "http:a.test,b.test:81",
        "calculator",
        f"write_file:{Path.cwd()}",
        "http:c.test",
    ]
    tools = {each.name: each for each in build_agent(settings).tools}
    assert list(tools) == ["list_files", "read_file", "search_files", "http_get", "calculator", "write_file"]
    assert "a.test, b.test:81, c.test" in tools["http_get"].spec.description


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["files:nowhere"], "There is no folder"),
        (["files:work/state"], "the journal's folder"),
        (["files", "files:work"], "takes one folder"),
        (["http"], "needs the hosts"),
        (["http:https://a.test/"], "is not a host"),
        (["http:*"], "is not a host"),
        (["calculator:2"], "takes nothing"),
    ],
)
def test_a_bad_name_gets_a_sentence(folder, names, words):
    with pytest.raises(UsageError, match=words):
        build_agent(Settings.load({"model": "m", "base_url": "http://127.0.0.1:1", "tools": names}))
