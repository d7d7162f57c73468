"""Drops whole turns."""

from dataclasses import dataclass

from harness.context.ledger import ledger_after
from harness.context.turns import Turn, messages_of, shown_turns
from harness.model.tokens import Counter
from harness.state import State
from harness_telemetry.events import Reduction, Trimmed
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder


@dataclass(slots=True)
class Trimmer:
    state: State
    recorder: Recorder
    counter: Counter

    def keep_last_turns(self, count: int, strategy: str, trigger: str) -> None:
        turns = shown_turns(self.state.transcript)
        if len(turns) > count:
            self.drop(turns[: len(turns) - count], turns[len(turns) - count :], strategy, trigger)

    def drop(self, going: list[Turn], staying: list[Turn], strategy: str, trigger: str) -> None:
        note = f"Dropped the oldest {len(going)} of {len(going) + len(staying)} turns."
        event = Trimmed(strategy=strategy, trigger=trigger, note=note)
        self.plan_removal(event, messages_of(going, staying, self.state.transcript.task))
        self.recorder.record(event)

    def plan_removal(self, event: Reduction, leaving: list[Message], summary: Message | None = None) -> None:
        """Fill the event in: these messages go, and a new ledger, and perhaps a summary, take their place."""
        transcript = self.state.transcript
        ledger = ledger_after(self.state, self.counter, {message.id for message in leaving})
        event.messages = tuple(filter(None, (ledger, summary)))
        replaced = {message.kind for message in event.messages}
        leaving = leaving + [message for message in transcript.context.values() if message.kind in replaced]
        measure(self.state, event, leaving, list(event.messages))


def measure(state: State, event: Reduction, leaving: list[Message], coming: list[Message]) -> None:
    change = sum(message.tokens for message in coming) - sum(message.tokens for message in leaving)
    event.dropped = tuple(sorted(message.id for message in leaving))
    event.tokens_before = state.tokens
    event.tokens_after = state.window.estimate(state.transcript.tokens + change)
