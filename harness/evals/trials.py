"""What a comparison needs to know about each run, read from the journal."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness_telemetry.events import Checked, Ended, Event, ModelCalled, Reduction, Retried
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.vocabulary import Blame, Outcome

_KINDS = ("invoke_agent", "chat", "retry", "context.trim", "context.compress", "check")


@dataclass(slots=True)
class Trial:
    cluster: str  # a suite's task, or a conversation of live traffic
    run: RunRow
    success: bool
    seconds: float = 0
    input_tokens: int = 0
    cached_tokens: int | None = None  # until a provider reports a figure
    trims: int = 0
    retries: int = 0
    is_checked: bool = False  # by a check of the agent's own
    scores: dict[str, bool] = field(default_factory=dict)  # the latest of each name

    @property
    def is_outage(self) -> bool:
        return self.run.blame == Blame.SYSTEM

    @property
    def is_ungraded(self) -> bool:
        return self.run.outcome == Outcome.UNGRADED

    @property
    def only_answered(self) -> bool:
        return self.success and not self.is_checked

    def fold(self, event: Event) -> None:
        if event.is_judging:
            return
        self.trims += isinstance(event, Reduction)
        self.retries += isinstance(event, Retried)
        self.is_checked |= isinstance(event, Checked) and event.source == "check"
        if isinstance(event, Ended):
            self.seconds += event.seconds
            self.input_tokens, self.cached_tokens = event.input_tokens, event.cached_tokens or self.cached_tokens
        elif isinstance(event, ModelCalled) and event.cache_reported:
            self.cached_tokens = self.cached_tokens or 0
        elif isinstance(event, Checked) and event.is_score:
            self.scores[event.check] = event.status == "pass"
        elif isinstance(event, Checked) and event.source == "grade":
            self.seconds -= event.seconds  # a judge may take longer than the agent


def trials_of(journal: Journal, runs: Sequence[tuple[str, RunRow]]) -> list[Trial]:
    """`runs` pairs each run with its cluster."""
    trials = {run.run_id: Trial(cluster, run, run.outcome == Outcome.SUCCESS) for cluster, run in runs}
    for run_id, event in journal.facts_of(list(trials), _KINDS):
        trials[run_id].fold(event)
    return list(trials.values())
