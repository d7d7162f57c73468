"""A run's state, folded from its events. A live run, a resumed one and every reader of the journal use this fold."""

from collections.abc import Iterable
from typing import Self

from harness.state.progress import Progress
from harness.state.transcript import Transcript
from harness.state.usage import Usage
from harness.state.window import Window
from harness_telemetry.events import Checked, Ended, Event, HandedOff, Hooked, Started


class State:
    def __init__(self) -> None:
        self.start = self.first_start = Started()  # after a hand-off, the other agent's and the segment's own
        self.transcript = Transcript()
        self.window = Window()
        self.progress = Progress(self.transcript)
        self.usage = Usage()
        self.inherited = Usage()  # what the task had spent before it was forked
        self.counted = False  # the run has had a final ending
        self.holder = ""  # the agent that the conversation was last handed to
        self.handed_start: Started | None = None  # what that agent was given, if it was for this task
        self.users: set[str] = set()  # of the conversation
        self.is_private = False
        self.rewritten: dict[str, str] = {}  # the texts that hooks had sent last, by their places in the request
        self._began = 0

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        state = cls()
        for event in events:
            state.fold(event)
        return state

    def fold(self, event: Event) -> None:
        if isinstance(event, Started):
            if not event.policy:  # it stands in for a start that died unrecorded
                return
            if event.has_task:
                self.drop_unadmitted_task()
            self.start, self.is_private = event, self.is_private or event.private
            self.first_start = event if event.seq else self.first_start
            self.users.add(event.user)
            if event.has_task:
                self.progress, self.inherited, self.handed_start = Progress(self.transcript), Usage(), None
            elif not event.resumed:
                self.inherited.add(self.usage)
            if not event.resumed:
                self.usage, self.counted, self._began = Usage(), False, event.started
        elif isinstance(event, Ended):
            self.counted |= event.counted
            if event.input_tokens + event.output_tokens > self.usage.total_tokens:  # agents in a call that died
                self.usage.input_tokens, self.usage.output_tokens = event.input_tokens, event.output_tokens
                self.usage.cached_tokens, self.usage.cost = event.cached_tokens, event.cost
        elif isinstance(event, HandedOff) and event.start:
            self.holder, self.handed_start = event.target, event.start
            self.fold(event.start)
        elif isinstance(event, Hooked) and event.texts:
            self.rewritten = {place: text for place, text in (self.rewritten | event.texts).items() if text is not None}
        self.transcript.fold(event)
        self.window.fold(event)
        self.progress.fold(event)
        self.usage.fold(event)

    def drop_unadmitted_task(self) -> None:
        """A task that its guards never passed, or that a hook refused, is treated as one that a guard refused.

        Not when its run ends, because a resumption still needs it.
        """
        progress = self.progress
        is_refused = progress.model_failure and progress.model_failure.status == "hook_refused"
        if not progress.steps and (is_refused or progress.passed_guards < self.first_start.guards):
            self.transcript.fold(Checked(source="guard", status="fail"))

    def seq_of(self, event: Event) -> int:
        """0 for an inherited event, whose number belongs to another run."""
        return event.seq if event.started >= self._began else 0

    @property
    def tokens(self) -> int:
        """The estimated size of the next request."""
        return self.window.estimate(self.transcript.tokens)
