"""An event in one line of words, for any screen. The words are plain text: each screen escapes them in its own way."""

from collections.abc import Iterator

from harness.blame.rejections import LAMBDA
from harness_telemetry import events
from harness_telemetry.events import Event, ModelCalled, ToolCalled
from harness_telemetry.messages import Message
from harness_telemetry.redaction import sentence

QUOTE_CHARACTERS = 160


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def verdict(outcome: str, reason: str, blame: str) -> str:
    if outcome == "success" and blame not in ("", "none"):
        return f"success (scored as wrong, blame: {blame})"
    if outcome == "success" or (outcome == reason and blame == "none"):
        return str(outcome)
    return f"{outcome} ({reason})" if blame == "none" else f"{outcome} ({reason}, blame: {blame})"


def describe(event: Event) -> str:
    """A kind without words of its own is told by its fields, so that a new event is never invisible."""
    if line := _of_the_run(event) or _of_the_harness(event):
        return line
    own = [f"{name} {value}" for name, value in event.split()[0].items() if name not in Event.__struct_fields__]
    return _line(event.title, [sentence(", ".join(own)), event.error], event.note)


def _of_the_run(event: Event) -> str:
    match event:
        case events.Started():
            window = f"window {event.window:,}" if event.window else ""
            return _line(
                "resume" if event.resumed else "start",
                [
                    event.model,
                    count(len(event.tools), "tool"),
                    window,
                    event.framework and f"received from {event.framework}",
                ],
            )
        case events.Ended():
            return _line(event.title, [duration(event.seconds)], verdict(event.outcome, event.reason, event.blame))
        case events.Stepped():
            return _line(f"step {event.step}", [duration(event.seconds)], event.note)
        case ModelCalled():
            return _model_called(event)
        case events.WriteBegan():
            return _line(f"write {event.tool}", ["recorded before it runs"])
        case ToolCalled():
            attempts = count(event.attempts, "attempt") if event.attempts > 1 else ""
            result = _quote(event.messages[0].text) if event.messages else ""
            return _line(event.title, [event.status, attempts, duration(event.seconds)], event.note or result)
        case events.Decided():
            return _line(f"approval of {event.tool}", [event.status], event.detail)
        case events.Attached():
            return _line(
                event.title, [event.media_type, count(event.size, "byte")], event.file.name if event.file else ""
            )
        case events.Dequeued():
            return _line(event.title, [event.cause, f"waited {duration(event.wait_seconds)}"])
        case events.Terminated():
            return _line(event.title, [event.reason, f"blame {event.blame}"], event.note)
    return ""


def _of_the_harness(event: Event) -> str:
    """What the harness did of its own accord."""
    match event:
        case events.Retried():
            return _line(
                f"retry {event.target}", [f"after {event.cause}", f"waits {duration(event.wait_seconds)}"], event.note
            )
        case events.Warned():
            return _line(event.title, [event.about], event.note)
        case events.Trimmed(strategy=how) | events.Compressed(status=how):
            sizes = f"{event.tokens_before:,} to {event.tokens_after:,} tokens"
            return _line(event.title, [how, event.trigger, sizes], event.note)
        case events.ReturnedLate():
            return _line(f"late result of {event.tool}", [f"after {duration(event.call_seconds)}"])
        case events.Overflowed():
            return _line(event.title, [f"noticed by {event.noticed_by}"], event.note)
        case events.Reflected():
            words = _quote(event.messages[0].text.partition("\n")[2]) if event.messages else event.note
            return _line(event.title, [event.trigger], words)
        case events.FellBack() | events.RolledBack() | events.Repaired() | events.LookedAgain() | events.HandedOff():
            return _line(event.title, [], event.note)
        case events.Hooked():
            return _line(f"hook {event.hook}", [event.target, event.action.replace("_", " ")], event.detail)
        case events.Checked():
            return _line(
                f"{'guard' if event.source == 'guard' else 'check'} {event.check}".removesuffix(f" {LAMBDA}"),
                [event.status, "sent back" if event.messages else ""],
                event.detail,
            )
        case events.Proved():
            return _line(event.title, [event.status, count(event.forks, "fork")], event.note)
        case events.Edited():
            changes = [f"message {each} replaced" for each in event.edited]
            changes += [f"call {each} runs again" for each in event.reopened]
            return _line(event.title, changes, ", ".join(_quote(each.text) for each in event.messages))
    return ""


def _model_called(event: ModelCalled) -> str:
    facts = [
        event.purpose if event.purpose != "act" else "",
        event.status if event.status != "ok" else "",
        f"HTTP {event.http_status}" if event.http_status >= 300 else "",
        f"{event.input_tokens:,} + {event.output_tokens:,} tokens" if event.input_tokens else "",
        duration(event.seconds),
    ]
    reply = event.messages[0] if event.messages else event.reply
    return _line(event.title, facts, event.note or (", ".join(_said(reply)) if reply else ""))


def _said(reply: Message) -> Iterator[str]:
    if reply.text.strip():
        yield f"says {_quote(reply.text)}"
    for call in reply.calls:
        yield f"calls {call.name} {sentence(call.raw or call.arguments, QUOTE_CHARACTERS)}"


def _quote(text: str) -> str:
    return f'"{sentence(text, QUOTE_CHARACTERS)}"'


def _line(title: str, facts: list[str], words: str = "") -> str:
    told = ", ".join(filter(None, facts))
    return sentence(title + (f" ({told})" if told else "") + (f": {words}" if words else ""), 600)
