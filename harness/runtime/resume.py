"""Goes on with a recorded run from its last event."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from harness.errors import UsageError
from harness.result import Result, pending_in
from harness.runtime.config import AgentConfig
from harness.runtime.conversation import state_after
from harness.runtime.job import Job, job_of
from harness.runtime.runner import result_of, run_job
from harness.runtime.start import JOURNAL_SECONDS, StartingPoint, claim, labelled, recorded_state
from harness.state.ours import require_ours
from harness_telemetry.events import Ended
from harness_telemetry.journal import Journal, RunRow, RunTaken
from harness_telemetry.journal.takeover import take_over
from harness_telemetry.vocabulary import Outcome, Reason


async def resume(config: AgentConfig, run_id: str, **hooks: Any) -> Result:
    journal, row = await asyncio.to_thread(stored_row, config, run_id)
    if row.outcome == Outcome.SUCCESS or row.reason in (Reason.GUARD, Reason.GUARD_ERROR):
        return await asyncio.to_thread(stored_result, config, journal, row)
    if row.alive:
        raise UsageError(f"Run {run_id} is still under way in a live process.")
    job, start = await claim(partial(reopen, config, journal, row), config.variant.deadline_seconds)
    return await run_job(config, replace(job, **hooks), start)


def stored_row(config: AgentConfig, run_id: str) -> tuple[Journal, RunRow]:
    if not (journal := config.sinks.journal):
        raise UsageError("Runs are kept in the journal, which is switched off.")
    journal.flush(JOURNAL_SECONDS)  # its ending may be on its way from this process
    if not (row := journal.get(run_id)):
        raise UsageError(f"The journal {journal.database.name} has no run {run_id!r}.")
    require_ours(row)
    return journal, row


def stored_result(config: AgentConfig | None, journal: Journal, row: RunRow) -> Result:
    state = recorded_state(journal, row)
    ended = next(each for each in reversed(journal.events(row.run_id)) if isinstance(each, Ended))
    result = result_of(config and (config.within_reach(ended.handed_to) or config), row.run_id, row.trace_id, ended)
    result = replace(result, pending=pending_in(state)) if row.outcome == Outcome.PAUSED else result
    return result._with(state.transcript)


def reopen(config: AgentConfig, journal: Journal, row: RunRow, ticket: int = 0) -> tuple[Job, StartingPoint]:
    """Takes the run over, whoever holds it."""
    if row.origin == "import":
        raise UsageError(f"Run {row.run_id} was imported, so it can be replayed or forked, but not resumed.")
    state = recorded_state(journal, row)
    if not journal.has_begun(row.run_id):
        raise UsageError(f"Run {row.run_id} stopped before its task was recorded, and did nothing. Run it again.")
    job = job_of(row.run_id, state)
    config.graded(job.case)  # a check that cannot be loaded fails before anything changes
    row = labelled(row, config)
    try:
        log = take_over(journal, row, ticket)
    except RunTaken as error:
        raise UsageError(str(error)) from error
    state = state_after(journal, row)  # again, since the former owner may have gone on until it was fenced off
    return job, StartingPoint(row.labels, log, state, has_new_task=False, resumed=True, follows=state.first_start)
