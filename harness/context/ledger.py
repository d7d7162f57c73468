"""The record of what write tools returned. It is kept by rule, since a model that forgets a write repeats it."""

from collections.abc import Collection

from harness.model.tokens import ESTIMATE, Counter
from harness.state import State
from harness.state.transcript import Transcript
from harness_telemetry.messages import Message

SHARE = 0.15  # of the window, at most
_HEADING = "[Earlier calls that may have changed something. They are done; do not repeat them.]"


def ledger_after(state: State, counter: Counter, leaving: Collection[int]) -> Message | None:
    """Lists the writes that are out of the context once these messages leave, latest first until its room is used."""
    transcript = state.transcript
    room = _room(state, state.window.size) - ESTIMATE.message(_HEADING)
    lines: list[str] = []
    ledger_id = 0
    for result_id in transcript.calls_to({each.name for each in transcript.tools if not each.idempotent}):
        if not (line := _line(transcript, result_id, leaving)):
            continue
        room -= ESTIMATE.text(line) + 1
        if room < 0:
            break
        lines.append(line)
        ledger_id = ledger_id or _reply_of(state, result_id)
    if not lines:
        return None
    return counter.new_message("user", "\n".join([_HEADING, *reversed(lines)]), id=ledger_id, kind="ledger")


def latest_writes(state: State) -> dict[str, list[int]]:
    """For each tool that writes, the ids of enough calls to fill a ledger twice, since its room varies."""
    transcript, needed = state.transcript, _room(state, state.window.widest)
    found: dict[str, list[int]] = {}
    for tool in transcript.writers:
        ids, tokens = [], 0
        for result_id in transcript.calls_to([tool]):
            ids.append(result_id)
            tokens += ESTIMATE.text(line) + 1 if (line := _line(transcript, result_id, ())) else 0
            is_last_at_hand = result_id == transcript.calls_by_tool[tool][0]
            if tokens > needed * (1 if is_last_at_hand else 2):  # the spare half is not worth reading the past for
                break
        found[tool] = ids[::-1]
    return found


def _room(state: State, window: int) -> float:
    return (window or 100_000) * SHARE / state.window.scale


def _line(transcript: Transcript, result_id: int, leaving: Collection[int]) -> str:
    """Empty if the call never ran, or the model will still see its result."""
    call, shown = transcript.calls[result_id], transcript.context.get(result_id)
    if call.problem or (shown and shown.role == "tool" and result_id not in leaving):
        return ""
    return f"- {call.name} {_clip(call.arguments, 120)} -> {_clip(transcript.history[result_id].text, 240)}"


def _reply_of(state: State, result_id: int) -> int:
    """The ledger takes this id. A summary takes that of the last message that left, which is never such a reply."""
    while result_id in state.transcript.calls:
        result_id -= 1
    return result_id


def _clip(text: str, characters: int) -> str:
    return " ".join(text[:characters].split()) + ("…" if len(text) > characters else "")
