"""Each step's exact request, reply and results, for `--debug` and `harness show --step`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import to_builtins
from rich.console import Console

from harness.analysis.requests import request_of
from harness.analysis.stored_run import StoredRun
from harness.cli.terminal import console, print_json, text
from harness.display.events import describe
from harness.errors import UsageError
from harness.model.wires.chat import wire_message, wire_tool
from harness.state import State
from harness_telemetry.events import Ended, Event, ModelCalled, Started, Stepped, WriteBegan
from harness_telemetry.messages import Message
from harness_telemetry.redaction import redact


class StepPrinter:
    def __init__(self, screen: Console, earlier: Iterable[Event]) -> None:
        self._screen, self._state = screen, State.of(earlier)

    def on_event(self, event: Event) -> None:
        _print(self._screen, event, self._state)
        self._state.fold(event)


def show_step(run: StoredRun, step: int, as_json: bool) -> None:
    events = [{"kind": each.KIND, **to_builtins(each)} for each in run.events if each.step == step]
    if step < 1 or not events:
        raise UsageError(f"Run {run.row.run_id} has no step {step}.")
    of_step = ((event, before) for event, before in run.with_states() if before and event.step == step)
    if as_json:
        requests = [request_of(event, before).body() for event, before in of_step if isinstance(event, ModelCalled)]
        print_json({"run_id": run.row.run_id, "step": step, "requests": requests, "events": events})
    else:
        for event, before in of_step:
            _print(console(), event, before)


def _print(screen: Console, event: Event, before: State) -> None:
    if not isinstance(event, Started | Stepped | WriteBegan | Ended):
        for words, style in _lines(event, before):
            screen.print(text(redact(words), style), soft_wrap=True)


def _lines(event: Event, before: State) -> Iterator[tuple[str, str]]:
    if isinstance(event, ModelCalled):
        request = request_of(event, before)
        yield f"\nstep {event.step}: request {_json(request.settings())}", "bold"
        yield from ((f"[tool] {_json(wire_tool(each)['function'])}", "dim") for each in request.tools)
        yield from _messages(request.messages, event.reasoning_mode)
    yield f"\nstep {event.step}: {describe(event)}", "bold red" if event.error else "bold"
    reply = event.reply if isinstance(event, ModelCalled) else None
    yield from _messages([reply] if reply else event.messages, "")


def _messages(messages: Iterable[Message], reasoning_mode: str) -> Iterator[tuple[str, str]]:
    for each in messages:
        wire = wire_message(each, reasoning_mode)
        yield f"[{wire.pop('role')}]" + (f" #{each.id}" if each.id else ""), "cyan"
        yield from ((f"[file {file.name}, {file.media_type}]", "dim") for file in each.files)
        yield from ((words, "") for words in (wire.pop("content"), _json(wire) if wire else "") if words)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
