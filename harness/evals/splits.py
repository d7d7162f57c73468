"""The agents whose live traffic goes to more than one variant."""

from collections import defaultdict
from dataclasses import dataclass

from harness.runtime.evidence import name_in
from harness_telemetry.events import Started
from harness_telemetry.journal import Journal, RunFilter, canaries, comparisons


@dataclass(frozen=True)
class Split:
    agent: str
    runs: dict[str, int]  # finished in the period, by variant
    shares: dict[str, float]  # as the latest of those runs recorded them, if a split routed it
    latest: int  # when that run started
    withdrawals: list[canaries.Withdrawal]


def splits(journal: Journal, since: int, agent: str | None = None) -> list[Split]:
    """An agent that is asked for by name is listed if it has runs or withdrawals at all."""
    runs: dict[str, dict[str, int]] = defaultdict(dict)
    latest: dict[str, int] = defaultdict(int)
    for name, variant, count, started in comparisons.traffic(journal, since, agent):
        runs[name][variant], latest[name] = count, max(latest[name], started)
    withdrawn = defaultdict(list)
    for each in canaries.withdrawals(journal):
        withdrawn[each.agent].append(each)
    names = sorted(name for name in {*runs, *withdrawn} if agent in (None, name))
    found = [Split(n, runs[n], _shares(journal, n, latest[n]), latest[n], withdrawn[n]) for n in names]
    return [each for each in found if agent or _is_split(each, since)]


def _is_split(split: Split, since: int) -> bool:
    is_news = any(each.event.ended >= since for each in split.withdrawals)
    return len(split.runs) > 1 or len(split.shares) > 1 or is_news


def _shares(journal: Journal, agent: str, started: int) -> dict[str, float]:
    rows = journal.runs(RunFilter(agent=agent, origin="live", since=started, until=started + 1), 1)
    starts = (each for _, each in journal.facts_of([row.run_id for row in rows], [Started.KIND]))
    shares = next((each.shares for each in starts if isinstance(each, Started) and each.shares), {})
    return {name_in(key): share for key, share in shares.items()}
