"""Notices a reply that would never end, and finds what is sound in it."""

from collections.abc import Hashable, Sequence

from harness.state.progress import canonical
from harness_telemetry.messages import Call, ToolSpec

RUNAWAY = "runaway"  # as a finish reason, and as the status of a reply with nothing sound in it

MOST_CALLS = 256
MOST_REPEATS = 20  # in a reply that might still end by itself, as one that rolls ten dice does
ECHO_CHARACTERS = 3000
LONGEST_ECHO = 500


def has_too_many(calls: Sequence[Hashable], repeats: int = MOST_REPEATS) -> bool:
    return len(calls) > MOST_CALLS or len(calls) - len(set(calls)) >= repeats


def echoes(text: str, length: int = ECHO_CHARACTERS) -> bool:
    """Whether it ends with that many characters of one passage, over and over."""
    tail = text[-length:]
    periods = range(1, min(LONGEST_ECHO, length // 4) + 1)
    return len(tail) == length and any(tail.startswith(tail[period:]) for period in periods)


def sound_calls(calls: Sequence[Call], tools: Sequence[ToolSpec]) -> tuple[Call, ...]:
    """The first call, and the reads up to the first repetition. Later writes are not trusted to be meant."""
    reads, kept = {each.name for each in tools if each.idempotent}, dict[tuple[str, str], Call]()
    for call in calls[:8]:
        if call.problem or canonical(call) in kept or (kept and call.name not in reads):
            break
        kept[canonical(call)] = call
    return tuple(kept.values())
