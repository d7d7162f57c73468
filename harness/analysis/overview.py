"""Each agent's live runs in a span of time, summed up: success, scores, changes of setup and causes of failure."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from harness.analysis.changes.sample import read_setups
from harness.analysis.changes.setups import differences
from harness.analysis.examples import Example, Examples
from harness_telemetry.journal import Journal, RunFilter, RunRow, canaries, tallies
from harness_telemetry.journal.tallies import Cause, Outcomes
from harness_telemetry.vocabulary import Blame

SECOND = 10**9
MOST_STRETCHES = 40
MOST_CHANGES = 6  # for each agent
FAILURES_READ = 2000  # for all agents together, since each costs a look at its events
FEWEST_IN_A_SURGE = 5
MOST_COMPARED = 2  # causes, each of which costs a look at 250 other runs

_LENGTHS = [minutes * 60 * SECOND for minutes in (1, 2, 5, 15, 30, 60, 180, 360, 720, 1440, 7 * 1440)]


@dataclass
class Tally:
    runs: int = 0
    passed: int = 0

    @property
    def rate(self) -> float:
        return self.passed / self.runs


@dataclass
class Series:
    total: Tally = field(default_factory=Tally)
    stretches: defaultdict[int, Tally] = field(default_factory=lambda: defaultdict(Tally))

    def add(self, stretch: int, runs: int, passed: int) -> None:
        for tally in (self.total, self.stretches[stretch]):
            tally.runs += runs
            tally.passed += passed


@dataclass(frozen=True)
class Span:
    """Whole seconds, so that an address can name it exactly. Its stretches begin at round times."""

    since: int
    until: int
    start: int
    length: int

    @classmethod
    def of(cls, since: int, until: int | None) -> "Span":
        since, until = _whole(since), _whole(until or time.time_ns() + SECOND)
        needed = (until - since) / MOST_STRETCHES
        length = next((each for each in _LENGTHS if each >= needed), math.ceil(needed / _LENGTHS[-1]) * _LENGTHS[-1])
        return cls(since, until, since - (since + time.localtime().tm_gmtoff * SECOND) % length, length)

    def bounds(self, stretch: int) -> tuple[int, int]:
        begins = self.start + stretch * self.length
        return max(begins, self.since), min(begins + self.length, self.until)


@dataclass(frozen=True)
class Change:
    at: int
    says: str
    runs: tuple[str, ...] = ()  # one from before it and one from after


@dataclass(frozen=True)
class Failures:
    cause: Cause
    runs: int
    latest: RunRow
    example: Example | None = None


@dataclass
class AgentSummary:
    name: str
    success: Series = field(default_factory=Series)
    scores: defaultdict[str, Series] = field(default_factory=lambda: defaultdict(Series))
    variants: defaultdict[str, Series] = field(default_factory=lambda: defaultdict(Series))
    setups: list[Outcomes] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    has_more_changes: bool = False
    withdrawn: set[str] = field(default_factory=set)
    failures: list[Failures] = field(default_factory=list)  # largest first
    failures_since: int = 0


def summaries(journal: Journal, span: Span, agent: str | None = None) -> list[AgentSummary]:
    """With their rates alone, the busiest first."""
    matching, agents = _live(span, agent), dict[str, AgentSummary]()
    with ThreadPoolExecutor(1) as beside:
        scores = beside.submit(tallies.scores, journal, matching, span.start, span.length)
        outcomes = tallies.outcomes(journal, matching, span.start, span.length)
    for each in outcomes:
        summary = agents.get(each.agent) or agents.setdefault(each.agent, AgentSummary(each.agent))
        summary.setups.append(each)
        for series in (summary.success, summary.variants[each.variant]):
            series.add(each.stretch, each.runs, each.successes)
    for name, score, *counts in sorted(scores.result()):
        if name in agents:
            agents[name].scores[score].add(*counts)
    return sorted(agents.values(), key=lambda each: (-each.success.total.runs, each.name))


def add_changes(journal: Journal, span: Span, agents: Sequence[AgentSummary]) -> None:
    for agent in agents:
        switches = sorted(_switches(agent.setups), key=lambda pair: pair[1].first)
        changes = [change for pair in switches[-MOST_CHANGES:] for change in _described(journal, *pair)]
        for each in canaries.withdrawals(journal, agent.name):
            if span.since <= each.event.ended < span.until:
                agent.withdrawn.add(each.variant)
                changes.append(Change(each.event.ended, f"The variant {each.variant} was withdrawn."))
        agent.changes, agent.has_more_changes = sorted(changes, key=lambda each: each.at), len(switches) > MOST_CHANGES


def add_failures(journal: Journal, span: Span, agents: Sequence[AgentSummary], examples: Examples) -> None:
    """Of an agent with very many, the latest."""
    compared = 0
    for agent in agents:
        total, most = agent.success.total, FAILURES_READ // len(agents)
        if total.passed == total.runs:
            continue
        matching = replace(_live(span, agent.name), outcome="failed")
        oldest = journal.runs(matching, 1, most - 1) if total.runs - total.passed > most else []
        agent.failures_since = _whole(oldest[0].started) if oldest else span.since
        causes = tallies.causes(journal, replace(matching, since=agent.failures_since))
        groups: dict[Cause, list[str]] = {}
        for run_id, cause in causes.items():
            groups.setdefault(cause, []).append(run_id)
        for cause, run_ids in sorted(groups.items(), key=lambda group: -len(group[1])):
            latest, middle = journal.get(run_ids[0]), journal.get(run_ids[len(run_ids) // 2])
            if not (latest and middle):
                continue
            # Alone, a run cannot show that a tool's result changed. Comparing it is slow, so it takes a surge.
            is_in_doubt = cause.blame in (Blame.MODEL, Blame.UNKNOWN) and len(run_ids) >= FEWEST_IN_A_SURGE
            example = None
            if is_in_doubt and compared < MOST_COMPARED and _is_late(agent, span, middle.started):
                compared, example = compared + 1, examples.of(journal, (agent.name, cause), latest, run_ids)
            agent.failures.append(Failures(cause, len(run_ids), latest, example))


def _is_late(agent: AgentSummary, span: Span, moment: int) -> bool:
    """Whether under a quarter of the runs whose failures were read came after it."""
    first, own = ((each - span.start) // span.length for each in (agent.failures_since, moment))
    runs = {stretch: tally.runs for stretch, tally in agent.success.stretches.items() if stretch >= first}
    later = sum(count for stretch, count in runs.items() if stretch > own) + runs.get(own, 0) / 2
    return later < sum(runs.values()) / 4


def _live(span: Span, agent: str | None) -> RunFilter:
    return RunFilter(agent=agent, origin="live", since=span.since, until=span.until)


def _whole(nanoseconds: int) -> int:
    return nanoseconds - nanoseconds % SECOND


def _switches(setups: Iterable[Outcomes]) -> Iterator[tuple[Outcomes, Outcomes]]:
    """Where a variant's fingerprint gave way to another, and where a variant began that had no runs before."""
    ordered = sorted(setups, key=lambda each: (each.variant, each.stretch, each.first))
    for _, of_variant in groupby(ordered, lambda each: each.variant):
        stretches = [list(each) for _, each in groupby(of_variant, lambda each: each.stretch)]
        first = stretches[0][0]
        if _began_late(first, ordered):
            yield max((each for each in ordered if each.first < first.first), key=lambda each: each.first), first
        yield from pairwise(stretches[0])
        for before, now in pairwise(stretches):
            # A setup that another had wholly replaced is new again when it comes back.
            going = {each.fingerprint for each in before if each.last >= before[-1].first}
            former = max(before, key=lambda each: each.last)
            yield from ((former, each) for each in now if each.fingerprint not in going)


def _began_late(first: Outcomes, setups: Sequence[Outcomes]) -> bool:
    """A variant with a small share may have been live long before its first run. This asks that it would have had 5."""
    before = sum(each.runs for each in setups if each.last < first.first)
    own = [each for each in setups if each.variant == first.variant]
    meanwhile = sum(each.runs for each in setups if first.stretch <= each.stretch <= own[-1].stretch)
    return before * sum(each.runs for each in own) / meanwhile >= 5


def _described(journal: Journal, old: Outcomes, new: Outcomes) -> Iterator[Change]:
    def first_run(setup: Outcomes) -> list[RunRow]:
        return journal.runs(RunFilter(setup.agent, setup.variant, since=setup.first, until=setup.first + 1), 1)

    if len(rows := first_run(old) + first_run(new)) == 2:
        says = " ".join(each.says for each in differences(*read_setups(journal, rows)))
        if old.variant != new.variant:
            says = f"The variant {new.variant} began to get runs."
        yield Change(new.first, says or "The setup changed.", (rows[0].run_id, rows[1].run_id))
