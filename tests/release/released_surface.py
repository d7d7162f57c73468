"""What the harness offers, as subjects with their facts. `surface.txt` is this file's output at commit 67dd3a5.

To add a later release's surface, run it there: PYTHONPATH=tests python tests/release/released_surface.py
"""

import inspect
import json
import os
import re
import shutil
import sqlite3
import tempfile
import textwrap
import typing
from collections import defaultdict
from contextlib import closing
from importlib import import_module
from pathlib import Path

import msgspec
import typer.main

import harness
from harness.cli import app
from harness.testing import ScriptedModel
from harness_telemetry import events, messages
from support import cli
from support.exporter import serving

HERE = Path(__file__).parent
MODULES = ("harness", "harness.testing", "harness.fleet", "harness.tools.builtin")
# Other members are internal, because the pages do not name them.
METHODS = {
    "Agent": "run run_sync stream resume resume_sync approve deny replace as_tool",
    "Variant": "load replace",
    "TaskQueue": "connect submit result cancel resume",
}
LEGEND = """\
# What is released. A later release may add to any line, and take nothing away.
# Parameters and arguments: 0:name has that position, 0:/ has only a position, and name= may be left out.
# Flags: --flag= takes a value, --flag=... may be repeated, --flag$NAME reads that variable, --flag=! is required.
# An event's or a message's field is given with its default, which is part of the journal's format.
"""


def parameters(function):
    found = []
    for position, each in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        optional = "=" * (each.default is not each.empty)
        if each.kind == each.VAR_KEYWORD and typing.get_origin(each.annotation) is typing.Unpack:
            found += [f"{name}=" for name in typing.get_args(each.annotation)[0].__annotations__]
        elif each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            found.append("**" if each.kind == each.VAR_KEYWORD else "*")
        elif not each.name.startswith("_"):
            place = "" if each.kind == each.KEYWORD_ONLY else f"{position}:"
            found.append(place + ("/" if each.kind == each.POSITIONAL_ONLY else each.name) + optional)
    return found


def python():
    found = {}
    for module in map(import_module, MODULES):
        found[module.__name__] = module.__all__
        for name in module.__all__:
            thing = getattr(module, name)
            if isinstance(thing, harness.Tool):
                found[f"{name}()"] = parameters(thing.function)
            elif isinstance(thing, type) and issubclass(thing, Exception):
                found[f"{name} is"] = [base.__name__ for base in thing.__mro__[1:] if base.__module__ == "builtins"]
            elif thing is harness.Variant:
                found["Variant()"] = [f"{key}=" for key in thing.model_fields]
            elif callable(thing):
                found[f"{name}()"] = parameters(thing)
            methods = [each for each in METHODS.get(name, "").split() if hasattr(thing, each)]
            found |= {f"{name}.{each}()": parameters(getattr(thing, each)) for each in methods}
    return found | _values() | _choices()


def _values():
    """What users read from the objects that they are handed."""
    prompts = []
    ask = harness.tool(lambda: "", name="ask", description="Ask.", approval=True)
    model = ScriptedModel(lambda prompt: prompts.append(prompt) or harness.testing.call("ask"))
    result = harness.Agent(model, tools=[ask]).run_sync("Go.")
    handed = {"result": result, "result.usage": result.usage, "result.pending[]": result.pending[0]}
    found = {name: _attributes(value) for name, value in (handed | {"prompt": prompts[0]}).items()}
    return found | {f"result.{name} is": list(type(getattr(result, name))) for name in ("outcome", "reason", "blame")}


def _attributes(value):
    return [name for name in dir(value) if not name.startswith("_") and not callable(getattr(value, name))]


def _choices():
    fields = {key: field.annotation for key, field in harness.Variant.model_fields.items()}
    literal = {key: kind for key, kind in fields.items() if typing.get_origin(kind) is typing.Literal}
    return {f"Variant.{key} is": list(typing.get_args(kind)) for key, kind in literal.items()}


def records():
    found, common = {}, _fields(events.Event)
    for name, kind in _subclasses(events, events.Event).items():
        facts = [f"KIND={kind.KIND}"] if hasattr(kind, "KIND") else []
        facts += [f"({base.__name__})" for base in kind.__mro__[1:] if issubclass(base, events.Event)]
        found[f"events.{name}"] = facts + [each for each in _fields(kind) if name == "Event" or each not in common]
    return found | {f"messages.{name}": _fields(kind) for name, kind in _subclasses(messages, msgspec.Struct).items()}


def _subclasses(module, base):
    classes = {name: each for name, each in vars(module).items() if isinstance(each, type)}
    return {name: each for name, each in classes.items() if issubclass(each, base) and each is not msgspec.Struct}


def _fields(kind):
    return [f.name if f.required else f"{f.name}={f.default!r}" for f in msgspec.structs.fields(kind)]


def commands():
    root = typer.main.get_command(app)
    found = {"$ harness": [*_options(root), *root.context_settings["help_option_names"]]}
    return found | {f"$ harness {name}": _options(each) for name, each in root.commands.items()}


def _options(command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    found = [f"{at}:/{'' if each.required else '='}" for at, each in enumerate(arguments)]
    found += ["*" for each in arguments if each.nargs < 0]
    for each in command.params:
        if each not in arguments:
            value = "" if each.is_flag else "=..." if each.multiple else "="
            found += [flag + value + "!" * each.required for flag in (*each.opts, *each.secondary_opts)]
            found += [f"{each.opts[0]}${each.envvar}"] if each.envvar else []
    return found


def variables():
    """Those that the code or the stack names in full. Settings, whose names are derived, have a test of their own."""
    root = Path(harness.__file__).parents[1]
    files = [root / "docker-compose.yml", *(root / "harness").rglob("*.py"), *(root / "telemetry").rglob("*.py")]
    text = "".join(path.read_text("utf-8") for path in (*files, *(root / "telemetry").rglob("*.sh")))
    return {"variables": sorted(set(re.findall(r"\b(?:HARNESS|OTEL)_[A-Z_]*[A-Z]\b", text)))}


def telemetry():
    """The spans and metrics that the commands make of a run with one event of each kind, and every field set."""
    _record_everything(Path(os.environ["HARNESS_HOME"]))
    capture = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    traced = cli.harness("trace", "everything", "--output", "spans.json", env=capture)
    assert traced.status == 0, traced.err
    found = defaultdict(set)
    for resource in json.loads(Path("spans.json").read_text())["resourceSpans"]:
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            found[f"span {span['name']}"] |= {each["key"] for each in span["attributes"]}
    with serving() as served:
        for sample in served.samples():
            if sample.labels.get("agent") == "AGENT":
                found[f"metric {sample.name}"] |= set(sample.labels)
    return {subject: sorted(facts) for subject, facts in found.items()}


def _record_everything(home):
    """Written as rows of format 1, because no one real run does all this."""
    home.mkdir(exist_ok=True)
    shutil.copyfile(HERE / "written" / "journal.db", home / "journal.db")
    last = events.Terminated, events.Ended
    kinds = [events.Started, *(each for each in events.EVENTS.values() if each not in (events.Started, *last)), *last]
    with closing(sqlite3.connect(home / "journal.db")) as journal, journal:
        journal.execute("CREATE TEMP TABLE copy AS SELECT * FROM runs WHERE run_id = 'answered'")
        journal.execute("UPDATE copy SET run_id = 'everything', agent = 'AGENT'")
        journal.execute("INSERT INTO runs SELECT * FROM copy")
        for seq, kind in enumerate(kinds, 1):
            row = "everything", seq, 1, kind.KIND, json.dumps(_filled(kind, seq))
            journal.execute("INSERT INTO events (run_id, seq, format, kind, facts) VALUES (?, ?, ?, ?, ?)", row)


def _filled(kind, seq):
    by_type = {str: "x", int: 1, bool: True, float: 0.5, float | None: 0.5, tuple[int, ...]: [1]}
    facts = {each.name: by_type[each.type] for each in msgspec.structs.fields(kind) if each.type in by_type}
    root = "f" * 16
    place = (
        {"span_id": root, "parent_id": ""} if kind is events.Ended else {"span_id": f"{seq:016x}", "parent_id": root}
    )
    words = {"outcome": "failure", "reason": "model_error", "blame": "system", "trace_id": "a" * 32, "caller_id": ""}
    names = {"agent": "AGENT", "model": "MODEL", "tool": "TOOL", "tags": ["KEY=value"]}
    given = words | names | place | {"seq": seq, "started": 10**18, "ended": 10**18 + seq}
    return facts | {name: value for name, value in given.items() if name in kind.__struct_fields__}


PARTS = {part.__name__: part for part in (python, records, commands, variables, telemetry)}


def released(part):
    text = (HERE / "surface.txt").read_text().replace("\n    ", " ")
    lines = text.partition(f"\n[{part}]\n")[2].partition("\n\n")[0].splitlines()
    return {subject: facts.split() for subject, _, facts in (line.partition(" ->") for line in lines)}


if __name__ == "__main__":
    os.chdir(folder := tempfile.mkdtemp())
    os.environ.update(HARNESS_HOME=f"{folder}/python", OTEL_TRACES_EXPORTER="none")
    print(LEGEND, end="")
    for title, part in PARTS.items():
        os.environ["HARNESS_HOME"] = f"{folder}/{title}"
        print(f"\n[{title}]")
        for subject, facts in part().items():
            line = " ".join([subject, "->", *facts])
            print(textwrap.fill(line, 120, subsequent_indent="    ", break_on_hyphens=False))
