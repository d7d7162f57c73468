"""One run, as the commands and the viewer read it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

from harness.errors import UsageError
from harness.state import State
from harness.state.ours import require_ours
from harness_telemetry.events import Checked, Decided, Ended, Event, Proved, Started, Terminated
from harness_telemetry.journal import Journal, JournalError, RunRow
from harness_telemetry.journal.peers import failed_score
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import Outcome


class StoredRun:
    def __init__(self, journal: Journal, row: RunRow) -> None:
        self.journal, self.row = journal, row

    @cached_property
    def events(self) -> list[Event]:
        return self.journal.events(self.row.run_id)

    def whole(self) -> Self:
        if self.gap:
            raise UsageError(f"The content of run {self.row.run_id} was erased." if self.row.forgotten else self.gap)
        return self

    def ours(self) -> Self:
        """Whole, and one that the harness can run again."""
        require_ours(self.row)
        return self.whole()

    @cached_property
    def ended(self) -> Ended | None:
        endings = (event for event in reversed(self.events) if isinstance(event, Ended))
        return next(endings, None) if self.row.outcome else None

    @cached_property
    def start(self) -> Started:
        starts = (event for event in reversed(self.events) if isinstance(event, Started) and event.policy)
        return next(starts, Started())

    @property
    def termination(self) -> Terminated:
        return next(each for each in reversed(self.events) if isinstance(each, Terminated))

    @property
    def failed_score(self) -> Checked | None:
        return failed_score(self.events)

    @property
    def scores(self) -> list[Checked]:
        """The latest under each name."""
        return list({each.check: each for each in self.events if isinstance(each, Checked) and each.is_score}.values())

    @cached_property
    def awaiting(self) -> str:
        """What a paused run waits for now. Its row still has the words with which it paused."""
        if self.row.outcome != Outcome.PAUSED:
            return ""
        facts = self.journal.facts_of([self.row.run_id], [Decided.KIND, Ended.KIND])
        if not any(isinstance(last, Decided) for _, last in list(facts)[-1:]) or self.gap:
            return self.row.cause
        waiting = self.state.transcript.waiting
        decisions = [each for each in self.state.progress.decisions.values() if each.result_id in waiting]
        if undecided := dict.fromkeys(each.tool for each in decisions if each.status == "requested"):
            return sentence(f"The run waits for approval of {', '.join(undecided)}.")
        made = {each.status for each in decisions}
        how = "Approved in part" if len(made) > 1 else "Denied" if "denied" in made else "Approved"
        return f"{how}, waiting to be resumed."

    @property
    def went_wrong(self) -> bool:
        """It failed, or it answered and was then scored as wrong."""
        outcome = self.row.outcome
        return outcome in (Outcome.PARTIAL, Outcome.FAILURE) or (outcome == Outcome.SUCCESS and bool(self.failed_score))

    @property
    def proof(self) -> Proved | None:
        """The latest that proved something about the run's present ending."""
        later = self.events[self.ended.seq :] if self.ended else []
        return next((each for each in reversed(later) if isinstance(each, Proved) and each.status == "proved"), None)

    @property
    def evidence(self) -> Event | None:
        verdict = self.proof or self.ended
        return self.event(verdict.evidence) if verdict else None

    def event(self, seq: int) -> Event | None:
        return self.events[seq - 1] if 0 < seq <= len(self.events) else None

    @cached_property
    def gap(self) -> str:
        """Why the run's context cannot be rebuilt. Empty if it can."""
        row = self.row
        while not row.forgotten:
            if not row.parent_run:
                return ""
            if not (parent := self.journal.get(row.parent_run)):
                return f"This run continues {row.parent_run}, which is no longer in the journal."
            row = parent
        whose = "This run" if row is self.row else f"This run continues {row.run_id}, which"
        return f"{whose} was forgotten, so only counts and timings remain."

    @cached_property
    def inherited(self) -> list[Event]:
        return self.journal.inheritance(self.row)

    def with_states(self) -> Iterator[tuple[Event, State | None]]:
        """Each of the run's own events with the state just before it, which holds until the next is taken."""
        state = None if self.gap else self._folded(State(), self.inherited)
        for event in self.events:
            yield event, state
            if state:
                self._folded(state, [event])

    def folding(self) -> Iterator[tuple[Event, State]]:
        """The inherited events and then its own, each with the state just after it."""
        state = State()
        for event in self.inherited + self.events:
            yield event, self._folded(state, [event])

    @cached_property
    def state(self) -> State:
        return self._folded(State(), self.inherited + self.events)

    def _folded(self, state: State, events: list[Event]) -> State:
        try:
            for event in events:
                state.fold(event)
        except LookupError:
            raise JournalError(f"Run {self.row.run_id} is damaged: its events do not fit together.") from None
        return state
