"""Nothing that is released goes: see "What later releases keep" in docs/architecture.md. Additions pass."""

import json
import re
from pathlib import Path

import pytest
from released_surface import PARTS, released

from support.cli import harness, on


def promises(fact):
    """A fact, and the weaker ones that it keeps too: what may be left out may also be given, and so on."""
    if fact.startswith("-"):
        return {fact, fact.removesuffix("..."), fact + "!", fact.removesuffix("...") + "!"}
    if not (parameter := re.fullmatch(r"(\d+:)?(\w+|/)(=?)", fact)):
        return {fact}
    place, name, optional = parameter.groups("")
    return {way + end for way in (place + name, name, place + "/") for end in ("", optional)}


def is_demanded(subject, fact):
    if subject.startswith("$"):
        return fact.endswith(("!", ":/"))
    if subject.startswith(("events.", "messages.")):
        return fact.isidentifier()
    return subject.endswith("()") and not fact.endswith(("=", "*"))


def broken(then, now):
    found = [f"{subject} has gone" for subject in then if subject not in now]
    for subject in (each for each in then if each in now):
        kept = {promise for fact in now[subject] for promise in promises(fact)}
        found += [f"{subject} has lost {fact}" for fact in then[subject] if fact not in kept]
        demanded = (fact for fact in now[subject] if is_demanded(subject, fact))
        found += [f"{subject} now demands {fact}" for fact in demanded if not promises(fact) & set(then[subject])]
    return found


@pytest.mark.parametrize("part", PARTS)
def test_the_surface_is_kept(part):
    assert released(part)
    assert broken(released(part), PARTS[part]()) == []


@pytest.mark.parametrize(
    ("subject", "then", "now", "is_kept"),
    [
        ("f()", "0:a b=", "0:a= 1:b= c=", True),
        ("f()", "0:/", "0:a", True),
        ("f()", "0:a", "0:b", False),
        ("f()", "0:a", "a", False),
        ("f()", "0:a", "0:/", False),
        ("f()", "0:a 1:b=", "0:a 1:c= 2:b=", False),
        ("f()", "a=", "a", False),
        ("f()", "0:a", "0:a b", False),
        ("$ c", "0:/ --a= --b=!", "0:/= --a=... --b= --c", True),
        ("$ c", "--a= -a=", "--a=", False),
        ("$ c", "--a=", "--a=!", False),
        ("$ c", "--a=...", "--a=", False),
        ("$ c", "--a", "0:/ --a", False),
        ("events.E", "a=0", "a=0 b=''", True),
        ("events.E", "a=0", "a=1", False),
    ],
)
def test_additions_pass_and_nothing_else_does(subject, then, now, is_kept):
    assert (broken({subject: then.split()}, {subject: now.split(), "new()": ["0:a"]}) == []) == is_kept


def test_the_other_imports_that_the_docs_and_examples_show():
    from harness import JournalError
    from harness_telemetry import journal
    from harness_telemetry.events import ModelCalled

    assert (journal.JournalError, journal.home().name, ModelCalled.KIND) == (JournalError, "home", "chat")


@pytest.fixture(params=["environment", "harness.toml"])
def configure(request, monkeypatch):
    def give(**settings):
        if request.param == "harness.toml":
            Path("harness.toml").write_text("".join(f"{key} = {json.dumps(v)}\n" for key, v in settings.items()))
            return
        for key, value in settings.items():
            monkeypatch.setenv(f"HARNESS_{key.upper()}", ",".join(value) if isinstance(value, list) else str(value))

    return give


def test_settings_of_the_model_and_the_agent(serve, configure):
    provider = serve("Done.")
    model = {"model": "mine", "base_url": provider.url, "context_window": 5000, "temperature": 0.5, "stream": True}
    agent = {"variant": "bare", "max_steps": 7, "tools": ["calculator"], "instructions": "Be brief.", "name": "clerk"}
    configure(**model, **agent, jaeger_url="http://127.0.0.1:1234")
    assert "http://127.0.0.1:1234/trace/" in harness("run", "Go.").err

    (request,), shown = provider.requests, harness("show", "last", "--json").json
    start = shown["events"][0]
    assert (request["model"], request["temperature"], request["stream"]) == ("mine", 0.5, True)
    assert (request["tools"][0]["function"]["name"], request.text.startswith("Be brief.")) == ("calculator", True)
    assert (shown["agent"], shown["variant"], start["window"], start["policy"]["max_steps"]) == (
        "clerk",
        "bare",
        5000,
        7,
    )


@pytest.mark.parametrize(("key", "value"), [("agent", "absent.py:agent"), ("mcp_config", "absent.json")])
def test_settings_that_name_a_file(serve, configure, key, value):
    configure(**{key: value})
    assert value.partition(":")[0] in harness("run", "Go.", *on(serve("Done."))).complaint
