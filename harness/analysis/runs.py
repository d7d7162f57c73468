"""Recorded runs, for users' own scripts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from harness.analysis.find import existing_journal, parse_time, words_to_find
from harness.analysis.stored_run import StoredRun
from harness.control.graders import CallView, calls_of
from harness.errors import UsageError, suggest
from harness.runtime.job import Tags, tags_of
from harness.state.dialogue import dialogue
from harness_telemetry.events import Checked, Started
from harness_telemetry.journal import Journal, RunFilter, RunRow
from harness_telemetry.journal.search import search
from harness_telemetry.redaction import clean, identifier
from harness_telemetry.vocabulary import Blame, Outcome, Reason


@dataclass(frozen=True)
class StepView:
    text: str
    calls: list[CallView]


class Run:
    """What its summary lacks is read from the journal when it is first used."""

    def __init__(self, journal: Journal, row: RunRow) -> None:
        self._stored = StoredRun(journal, row)
        self.run_id, self.agent, self.variant, self.origin = row.run_id, row.agent, row.variant, row.origin
        self.outcome, self.reason, self.blame, self.cause = row.outcome, row.reason, row.blame, row.cause
        self.user, self.tags, self.conversation = row.user_id, row.tag_list, row.conversation
        self.started, self.tokens, self.cost = (
            datetime.fromtimestamp(row.started / 1e9).astimezone(),
            row.tokens,
            row.cost,
        )

    def __repr__(self) -> str:
        return f"Run({self.run_id!r}, outcome={self.outcome!r})"

    @cached_property
    def task(self) -> str:
        stored = self._stored
        if own := next((each for each in stored.events if isinstance(each, Started) and each.has_task), None):
            return own.messages[0].text
        return stored.row.task if stored.gap else stored.state.transcript.task.text

    @property
    def output(self) -> str:
        return (self._stored.ended and self._stored.ended.output) or ""

    @cached_property
    def scores(self) -> dict[str, bool]:
        """The latest under each name."""
        checks = (each for _, each in self._stored.journal.facts_of([self.run_id], [Checked.KIND]))
        return {each.check: each.status == "pass" for each in checks if isinstance(each, Checked) and each.is_score}

    @cached_property
    def steps(self) -> list[StepView]:
        if self._stored.gap:
            return []
        state = self._stored.state
        return [StepView(each.reply.text, calls_of(each, state)) for each in state.progress.steps]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return [] if self._stored.gap else dialogue(self._stored.state.transcript)


def find_runs(
    *,
    agent: str | None = None,
    variant: str | None = None,
    outcome: str | None = None,
    blame: str | None = None,
    reason: str | None = None,
    user: str | None = None,
    tags: Tags | None = None,
    conversation: str | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    text: str | None = None,
    journal: str | os.PathLike[str] | None = None,
) -> Iterator[Run]:
    """Newest first. Each word of `text` must be in the task, a reply or a result, in any letter case."""
    matching = RunFilter(
        agent=agent and clean(agent),
        variant=variant and clean(variant),
        outcome=_one_of(Outcome, outcome),
        reason=_one_of(Reason, reason),
        blame=_one_of(Blame, blame),
        user_id=None if user is None else identifier(clean(str(user))),
        conversation=conversation and clean(conversation),
        tags=tuple(map(identifier, tags_of(tags or ()))),
        since=parse_time("since", since.isoformat() if isinstance(since, datetime) else since),
        until=parse_time("until", until.isoformat() if isinstance(until, datetime) else until),
    )
    words = words_to_find(text)
    if not (found := existing_journal(journal)):
        return iter(())
    found.flush(3)  # this process's own last run may still be on its way
    return (Run(found, row) for row in search(found, matching, words))


def _one_of(kind: type[StrEnum], given: str | None) -> str | None:
    known: Sequence[str] = [each.value for each in kind]
    if given is not None and (given := str(given).strip().lower()) not in known:
        raise UsageError(f"There is no {kind.__name__.lower()} {given!r}. {suggest(given, known)}")
    return given
