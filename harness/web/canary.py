"""Each split of live traffic with the verdict that `harness compare --since` gives."""

import shlex
from dataclasses import dataclass, field
from urllib.parse import urlencode

from harness.analysis.find import parse_time
from harness.errors import UsageError
from harness.evals.report import Report
from harness.evals.splits import Split, splits
from harness.evals.traffic import traffic_report
from harness.web import compared_runs
from harness_telemetry.journal import Journal

# A verdict reads every run's events. Past this many runs, the page of all agents leaves it to the agent's own.
MOST_RUNS_FOR_ALL = 2000


@dataclass(frozen=True)
class Question:
    agent: str
    since: str
    score: str  # outcomes decide without one

    def link(self, **changes: str) -> str:
        return "/comparisons?" + urlencode({name: value for name, value in (vars(self) | changes).items() if value})

    def command(self, agent: str) -> str:
        by_score = ["--by-score", self.score] if self.score else []
        return shlex.join(["harness", "compare", "--since", self.since, "--name", agent, *by_score])


@dataclass
class Canary:
    split: Split
    report: Report | None = None
    links: compared_runs.Links | None = None
    scores: list[str] = field(default_factory=list)
    obstacle: str = ""  # why there is no verdict; with neither, it is left to the agent's own page


def canaries(journal: Journal, asked: Question) -> list[Canary]:
    found = [Canary(each) for each in splits(journal, parse_time("The period", asked.since) or 0, asked.agent or None)]
    room = MOST_RUNS_FOR_ALL
    for each in sorted(found, key=lambda each: sum(each.split.runs.values())):
        room -= sum(each.split.runs.values())
        if asked.agent or room >= 0:
            _judge(journal, each, asked)
    return found


def _judge(journal: Journal, canary: Canary, asked: Question) -> None:
    if len(canary.split.runs) < 2:
        who = "".join(f"Only {name} has" for name in canary.split.runs) or "No variant has"
        canary.obstacle = f"{who} finished live runs in this period, so there is nothing to compare."
        return
    try:
        report, trials = traffic_report(
            journal, canary.split.agent, asked.since, (), bool(asked.score), asked.score, str
        )
    except UsageError as error:
        canary.obstacle = str(error)
        return
    canary.report, canary.links = report, compared_runs.of_live(trials)
    canary.scores = sorted({name for each in trials for name in each.scores})[:20]
