"""Writes the reference pages that follow from the code: python docs/reference/generate.py"""

import ast
import inspect
from collections import Counter
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import typer

from harness import Variant
from harness.cli import app
from harness.cli.options import AgentFlags
from harness_telemetry.events import EVENTS
from harness_telemetry.sinks.instruments import INSTRUMENTS

HERE = Path(__file__).parent
NOTICE = "<!-- Written by generate.py. Change the code, then run it. -->"
INFERENCE = "`gen_ai_operation_name`, `gen_ai_provider_name`, `gen_ai_request_model`"


def table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def explained(parameter):
    """A flag or an argument as an item of a list."""
    is_flag = parameter.opts[0].startswith("-")
    names = ", ".join([*parameter.opts, *parameter.secondary_opts]) if is_flag else ""
    has_default = parameter.default not in (None, "", False) and is_flag
    meaning = parameter.help or ""
    meaning += f" Default: {parameter.default}." if has_default else ""
    return f"- `{f'{names} {parameter.metavar or str()}'.strip()}`{meaning and ': '}{meaning}"


def commands():
    every = typer.main.get_command(app).commands
    of_agents = {each.name for each in fields(AgentFlags)}
    agent_flags = {explained(each): each.opts[0] for each in every["run"].params if each.name in of_agents}
    uses = Counter(explained(each) for command in every.values() for each in command.params)
    shared = [line for line, count in uses.items() if count > 1 and line not in agent_flags]
    yield "# Commands"
    yield "Every command and flag, as `harness COMMAND --help` gives them. [Settings](settings.md) has exit statuses."
    for name, command in every.items():
        given = {explained(each): each for each in command.params}
        arguments = [each.metavar for each in command.params if not each.opts[0].startswith("-")]
        takes_an_agent = len(given.keys() & agent_flags) > len(agent_flags) / 2
        also = [f"`{each.opts[0]}`" for line, each in given.items() if line in shared and line.startswith("- `-")]
        if takes_an_agent:
            lacking = [flag for flag in agent_flags.values() if all(flag != each.opts[0] for each in command.params)]
            also.append("the [agent flags](#agent-flags)" + (f" except {quoted(lacking)}" if lacking else ""))
        own = [line for line in given if line not in shared and not (takes_an_agent and line in agent_flags)]
        own = [line for line in own if "`: " in line]
        yield f"## {name}"
        yield f"`{' '.join(['harness', name, *arguments])}`: {command.help}"
        if items := own + ([f"- [Shared](#shared-flags): {', '.join(also)}"] if also else []):
            yield "\n".join(items)
    yield from ("## Agent flags", "Each is also a [setting](settings.md).", "\n".join(agent_flags))
    yield from ("## Shared flags", "\n".join(shared))


def knobs():
    body = ast.parse(inspect.getsource(Variant)).body[0].body
    meanings = {
        field.target.id: " ".join(after.value.value.split())
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }

    def default(value):
        return "unset" if value is None else str(value).lower()

    yield "# A variant's knobs"
    yield (
        'Each is an argument of `Variant`, and a key of its TOML file. There, `false` or `"off"` unsets a budget, a '
        "threshold or the deadline. [Variants](../variants.md) explains how they work together."
    )
    rows = [(f"`{name}`", default(field.default), meanings[name]) for name, field in Variant.model_fields.items()]
    yield table(("Knob", "Default", "Meaning"), rows)


def metrics():
    counted = {event.COUNTER: f"`{kind}` events" for kind, event in EVENTS.items()}
    rows = [
        (f"`{name}`", each.type, quoted(each.labels).replace(INFERENCE, "inference"), counted.get(name, each.help))
        for name, each in INSTRUMENTS.items()
    ]
    yield from ("# Metrics and events", "## Metrics")
    yield (
        "Every metric also has [the labels](../telemetry.md#metrics) `agent`, `variant` and `origin`. "
        f'"Inference" stands for {INFERENCE}. [Spans](spans.md) explains the events and their labels.'
    )
    yield table(("Metric", "Type", "Further labels", "Measures"), rows)
    yield "## Events"
    yield "`agent.stream` and `on_event` give these classes of `harness_telemetry.events`."
    yield "\n".join(f"- `{kind}`: `{event.__name__}`" for kind, event in EVENTS.items())


def pages():
    return {HERE / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n" for page in (commands, knobs, metrics)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
