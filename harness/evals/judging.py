"""Has a judge score recorded runs, and says how far it agrees with people."""

import asyncio
import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harness.analysis.stored_run import StoredRun
from harness.control.checks import settle
from harness.control.graders import RunView
from harness.control.judge import Judge
from harness.errors import UsageError
from harness.evals.scores import score_name
from harness.state.usage import Usage
from harness.statistics.agreement import Agreement
from harness_telemetry.events import Checked, Event, ModelCalled
from harness_telemetry.journal import Journal, RunFilter, RunRow, RunTaken
from harness_telemetry.recorder import Postscript
from harness_telemetry.redaction import clean
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import JUDGE, Outcome

HOPELESS_AFTER = 20  # errors in a row end a pass
MOST_PASSES_SKIPPED = 120
LATE_NANOSECONDS = 300 * 10**9  # a run's row may reach the journal this long after its start


@dataclass
class Tally:
    """What one pass did."""

    statuses: Counter[str] = field(default_factory=Counter)
    already_scored: int = 0
    postponed: int = 0  # since the judge kept failing
    spent: Usage = field(default_factory=Usage)
    error: str = ""  # the latest


def is_sampled(run_id: str, share: float) -> bool:
    """The same on every machine, and a larger share holds a smaller one."""
    return int.from_bytes(hashlib.sha256(run_id.encode()).digest()[:6]) < share * 2**48


class Judging:
    """Passes over the live runs that match. Each looks back only as far as the oldest run that is unsettled."""

    def __init__(self, judge: Judge, sinks: Sinks, matching: RunFilter, name: str = JUDGE, share: float = 1) -> None:
        if not 0 < share <= 1:
            raise UsageError(f"--sample is a share above 0 and at most 1, such as 0.1, and not {share:g}.")
        if not (journal := sinks.journal):
            raise UsageError("Scores are kept in the journal, which is switched off.")
        self._judge, self._sinks, self._journal, self._share = judge, sinks, journal, share
        self.name, self._matching = score_name(name), replace(matching, origin="live")
        self._since, self._passes = matching.since, 0
        self._due: dict[str, tuple[int, int]] = {}  # for a run with errors: its next pass, and the wait after that

    async def judge_new(self, concurrency: int = 4) -> Tally:
        began, tally, streak = time.time_ns(), Tally(), 0
        self._passes += 1
        waiting = self._unscored(tally)
        unsettled = {run.run_id: run.started for run in waiting}
        ended = (run for run in waiting if run.outcome not in ("", Outcome.PAUSED))
        due = (run for run in ended if self._due.get(run.run_id, (0, 0))[0] <= self._passes)

        async def work() -> None:
            nonlocal streak
            for run in due:
                if streak >= HOPELESS_AFTER:
                    tally.postponed += 1
                    continue
                with suppress(RunTaken):  # resumed, forgotten or scored meanwhile: the next pass will see which
                    if (status := await self._judge_run(run, tally)) == "error":
                        streak, wait = streak + 1, self._due.get(run.run_id, (0, 1))[1]
                        self._due[run.run_id] = self._passes + wait, min(2 * wait, MOST_PASSES_SKIPPED)
                    else:
                        streak = 0 if status else streak
                        del unsettled[run.run_id]
                        self._due.pop(run.run_id, None)

        await asyncio.gather(*(work() for _ in range(concurrency)))
        self._since = max(min([began - LATE_NANOSECONDS, *unsettled.values()]), self._matching.since or 0)
        return tally

    def _unscored(self, tally: Tally) -> list[RunRow]:
        """Those with the fewest errors first, so that a few hopeless runs never hold the others up."""
        runs = self._journal.runs(replace(self._matching, since=self._since))
        runs = [run for run in reversed(runs) if not run.forgotten and is_sampled(run.run_id, self._share)]
        scored, errors = set(), Counter[str]()
        for run_id, event in self._journal.facts_of([run.run_id for run in runs], [Checked.KIND]):
            if self._is_verdict(event):
                scored.add(run_id)
            errors[run_id] += event.error == "check_error"
        tally.already_scored = len(scored)
        return sorted((run for run in runs if run.run_id not in scored), key=lambda run: errors[run.run_id])

    def _is_verdict(self, event: Event) -> bool:
        return isinstance(event, Checked) and event.is_score and event.check == self.name

    async def _judge_run(self, run: RunRow, tally: Tally) -> str:
        """The verdict's status. Empty if the run has no answer to judge."""
        stored = StoredRun(self._journal, run)
        if stored.gap or run.outcome == Outcome.CANCELLED or not (stored.ended and stored.ended.output):
            return ""
        if any(map(self._is_verdict, stored.events)):
            return ""
        view, recorder = RunView.of(stored.state, run.run_id), Postscript(self._sinks, self._journal, run)
        with recorder.scope(Checked(source="score", check=self.name, version=self._judge.version)) as event:
            verdict = await self._judge.verdict(recorder, view.task, stored.ended.output, calls=view.calls)
            event.value, event.detail = verdict.value, clean(verdict.reason)
            settle(event, verdict.status)
        for each in recorder.events:
            if isinstance(each, ModelCalled):
                tally.spent.add(each)
        latest = self._journal.events(run.run_id, with_content=False)
        if any(map(self._is_verdict, latest)):  # another process was quicker
            return ""
        recorder.commit(after=len(latest))
        tally.statuses[verdict.status] += 1
        tally.error = verdict.reason if verdict.status == "error" else tally.error
        return verdict.status

    def agreements(self) -> dict[str, Agreement]:
        """With each name under which people have scored runs that the judge has scored too."""
        runs = [run.run_id for run in self._journal.runs(self._matching)]
        judged: dict[str, bool] = {}
        given: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        for run_id, event in self._journal.facts_of(runs, [Checked.KIND]):
            if not (isinstance(event, Checked) and event.is_score):
                continue
            if not event.version:  # which only a judge has
                given[event.check][run_id] = event.status == "pass"
            elif event.check == self.name:
                judged[run_id] = event.status == "pass"
        pairs = {name: [(judged[run], each[run]) for run in each.keys() & judged] for name, each in given.items()}
        return {name: Agreement.of(each) for name, each in sorted(pairs.items()) if each}


def spent_on_judging(journal: Journal, run_ids: Sequence[str]) -> Usage:
    spent = Usage()
    for _, event in journal.facts_of(run_ids, [ModelCalled.KIND]):
        if isinstance(event, ModelCalled) and event.is_judging:
            spent.model_calls += 1
            spent.add(event)
    return spent
