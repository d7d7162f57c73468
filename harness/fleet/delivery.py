"""One delivery of a task to a worker. The journal says whether the run begins, goes on, or is over."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from msgspec import structs

from harness.control.ending import Ending
from harness.fleet.workflow import Order
from harness.result import Result, pending_in
from harness.runtime.config import AgentConfig
from harness.runtime.deps import typed
from harness.runtime.history import read_history
from harness.runtime.job import Job
from harness.runtime.resume import reopen, stored_result
from harness.runtime.router import Router
from harness.runtime.runner import run_job
from harness.runtime.start import StartingPoint, claim, labelled, recorded_state, row_of, start_in_journal
from harness.state import State
from harness_telemetry.events import Dequeued, Terminated
from harness_telemetry.journal import Journal, RunRow, RunTaken
from harness_telemetry.journal.takeover import give_up, reserve, take_over
from harness_telemetry.vocabulary import Outcome

MOST_TAKEOVERS = 10  # past this, the task itself is probably what kills its workers
_OUTAGES = ("outage", "no_balance", "outage_used_the_time")
_CAUSES: dict[str, str] = {"": "takeover", Outcome.PAUSED: "approval", Outcome.CANCELLED: "handover"}


@dataclass
class Delivery:
    router: Router
    journal: Journal
    order: Order
    ticket: int  # rises with each delivery of a task
    wait_seconds: float
    may_retry_outage: bool
    is_cancelled_by_user: Callable[[], bool]
    is_final: bool = True

    async def run(self) -> Result:
        opened = await claim(self._open, None)
        if isinstance(opened, Result):
            return opened
        config, job, start = opened
        result = await run_job(config, replace(job, is_final=self._decide_if_final), start)
        if start.log and start.log.failure:
            raise start.log.failure
        return result

    def _decide_if_final(self, end: Ending) -> bool:
        if end.outcome == Outcome.CANCELLED:  # otherwise this worker is leaving, and another will go on
            self.is_final = self.is_cancelled_by_user()
        else:
            self.is_final = not (self.may_retry_outage and end.rule in _OUTAGES)
        return self.is_final

    def _open(self) -> tuple[AgentConfig, Job, StartingPoint] | Result:
        order, journal = self.order, self.journal
        job = Job(
            order.task,
            order.run_id,
            True,
            order.user,
            tuple(order.tags),
            order.conversation,
            order.private,
            deps=order.deps,
            case=order.case,
        )
        job.history = read_history(order.history)
        config = self.router.route(job)
        config.graded(job.case)
        typed(job.deps, config.deps_type)
        if not (row := journal.get(order.run_id)):
            row = structs.replace(row_of(config, job), queued=self.ticket)
            if job.conversation:
                return config, job, self._marked(start_in_journal(journal, row, job), "submit")
            return config, job, self._marked(StartingPoint(row.labels, reserve(journal, row), State()), "submit")
        # A worker that froze before it began must not wake up and take the run from its successor.
        if row.queued > self.ticket or (row.alive and not row.queued):
            raise RunTaken(f"Run {row.run_id} has another owner.")
        if result := self._result_if_over(config, row):
            return result
        if not journal.has_begun(row.run_id):
            row = labelled(row, config)
            start = StartingPoint(row.labels, take_over(journal, row, self.ticket), State.of(journal.inheritance(row)))
            return config, job, self._marked(start, "takeover")
        config = self.router.route_again(journal, row)
        job, start = reopen(config, journal, row, self.ticket)
        job.deps = job.deps if order.deps is None else order.deps
        return config, job, self._marked(start, _CAUSES.get(row.outcome, "outage"))

    def _result_if_over(self, config: AgentConfig, row: RunRow) -> Result | None:
        state, events = recorded_state(self.journal, row), self.journal.events(row.run_id, with_content=False)
        if row.outcome and (pending_in(state) if row.outcome == Outcome.PAUSED else state.counted):
            return stored_result(config, self.journal, row)
        if sum(isinstance(each, Terminated) and each.rule == "process_died" for each in events) < MOST_TAKEOVERS:
            return None
        give_up(self.journal, row, is_cancelled=False)
        return stored_result(config, self.journal, self.journal.find(row.run_id))

    def _marked(self, start: StartingPoint, cause: str) -> StartingPoint:
        return replace(start, first_event=Dequeued(cause=cause, wait_seconds=self.wait_seconds))


def count_as_cancelled(journal: Journal, run_id: str) -> None:
    """For a run that was cancelled while no worker held it."""
    row = journal.get(run_id)
    if row and row.queued and not any(getattr(each, "counted", False) for each in journal.events(run_id, False)):
        with suppress(RunTaken):
            give_up(journal, row, is_cancelled=True)
