"""The part of a conversation that hints and blame search, so that a late turn costs no more than an early one.

That is the current task, the messages just before it, those that the model still sees, and the last to be cut.
"""

from itertools import islice

from harness.state.transcript import DIGESTS, Transcript
from harness_telemetry.messages import Call, Message

EARLIER_MESSAGES = 200
EARLIER_TOKENS = 200_000
LATEST_CUTS = 120


def recent_ids(transcript: Transcript) -> list[int]:
    history, horizon = transcript.history, _horizon(transcript)
    if horizon <= 1:
        return list(history)
    shown = (each.id for each in transcript.context.values() if each.kind not in DIGESTS)
    return sorted(history.keys() & {*range(horizon, transcript.next_id), *shown, *latest_cuts(transcript)})


def recent_messages(transcript: Transcript) -> list[Message]:
    return [transcript.history[each] for each in recent_ids(transcript)]


def recent_calls(transcript: Transcript) -> dict[int, Call]:
    if _horizon(transcript) <= 1:
        return transcript.calls
    ids = sorted({*recent_ids(transcript), *transcript.waiting})
    return {each: transcript.calls[each] for each in ids if each in transcript.calls}


def hearsay(transcript: Transcript) -> list[Message]:
    """What the model still sees that may repeat a message too old to be searched. A value in it is not made up."""
    if _horizon(transcript) <= 1:
        return []
    shown, task = transcript.context.values(), transcript.task
    return [each for each in shown if each.kind in DIGESTS or (each.role == "assistant" and each.id < task.id)]


def latest_cuts(transcript: Transcript) -> list[int]:
    """The ids of the last tasks and results to be shortened or dropped, in that order."""
    wholes = filter(None, map(transcript.history.get, reversed(transcript.cut_by)))
    return list(islice((each.id for each in wholes if each.role == "tool" or each.kind == "task"), LATEST_CUTS))[::-1]


def _horizon(transcript: Transcript) -> int:
    first, tokens = transcript.task.id, 0
    while first > max(transcript.task.id - EARLIER_MESSAGES, 1) and tokens < EARLIER_TOKENS:
        first -= 1
        tokens += message.tokens if (message := transcript.history.get(first)) else 0
    return first
