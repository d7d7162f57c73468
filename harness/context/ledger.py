"""The record of what write tools returned. It is kept by rule, since a model that forgets a write repeats it."""

from collections.abc import Collection

from harness.model.tokens import ESTIMATE, Counter
from harness.state import State
from harness_telemetry.messages import Message

SHARE = 0.15  # of the window, at most
_HEADING = "[Earlier calls that may have changed something. They are done; do not repeat them.]"


def ledger_after(state: State, counter: Counter, leaving: Collection[int]) -> Message | None:
    """Lists the writes that are out of the context once these messages leave, latest first until its room is used."""
    transcript = state.transcript
    room = (state.window.size or 100_000) * SHARE / state.window.scale - ESTIMATE.message(_HEADING)
    lines: list[str] = []
    ledger_id = 0
    for result_id, call in reversed(transcript.calls.items()):
        spec, shown = transcript.spec(call.name), transcript.context.get(result_id)
        if not spec or spec.idempotent or call.problem or (shown and shown.role == "tool" and result_id not in leaving):
            continue
        line = f"- {call.name} {_clip(call.arguments, 120)} -> {_clip(transcript.history[result_id].text, 240)}"
        room -= ESTIMATE.text(line) + 1
        if room < 0:
            break
        lines.append(line)
        ledger_id = ledger_id or _reply_of(state, result_id)
    if not lines:
        return None
    return counter.new_message("user", "\n".join([_HEADING, *reversed(lines)]), id=ledger_id, kind="ledger")


def _reply_of(state: State, result_id: int) -> int:
    """The ledger takes this id. A summary takes that of the last message that left, which is never such a reply."""
    while result_id in state.transcript.calls:
        result_id -= 1
    return result_id


def _clip(text: str, characters: int) -> str:
    return " ".join(text[:characters].split()) + ("…" if len(text) > characters else "")
