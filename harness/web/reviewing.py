"""What a reviewer records: a verdict on a run, or a decision on its paused calls."""

import asyncio

from starlette.exceptions import HTTPException

from harness.analysis.stored_run import StoredRun
from harness.display.waiting import way_on
from harness.errors import UsageError
from harness.evals.scores import score
from harness.result import pending_in
from harness.runtime.approve import decide
from harness.runtime.job import job_of
from harness.runtime.sync import run_to_end
from harness.web.site import ConnectQueue, Queue, Site
from harness_telemetry.events import Checked
from harness_telemetry.journal import RunRow
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import Outcome

SCORE = "review"
LONGEST_REASON = 4000
QUEUE_SECONDS = 15


def edition(row: RunRow) -> str:
    """Changes whenever the run is taken up again, so a form can say which ending or pause it was shown."""
    return f"{row.started}-{row.epoch}"


def review_of(stored: StoredRun) -> Checked | None:
    return next((each for each in stored.scores if each.check == SCORE), None)


def can_mark(row: RunRow) -> bool:
    return row.outcome not in ("", Outcome.PAUSED) and not row.forgotten


def can_decide(site: Site, stored: StoredRun) -> bool:
    """A decision is made only once, so it must not be spent on a run that cannot go on from here."""
    if stored.row.outcome != Outcome.PAUSED or not ((way := way_on(stored)) and way.commands):
        return False
    lacks_deps = stored.state.first_start.has_deps and job_of("", stored.state).deps is None
    return not stored.row.queued or bool(site.connect_queue and not lacks_deps)


def mark(stored: StoredRun, is_right: bool, comment: str) -> None:
    if not can_mark(stored.row):
        raise HTTPException(409, "Only a run that has ended, and was not forgotten, can be marked.")
    earlier = review_of(stored)
    if not (earlier and (earlier.status == "pass", earlier.detail) == (is_right, comment)):  # a form sent twice
        score(stored.row.run_id, is_right, name=SCORE, comment=comment)


def decide_calls(site: Site, stored: StoredRun, calls: list[str], is_approved: bool, reason: str) -> bool:
    """Returns whether that put the run back in its queue."""
    if not can_decide(site, stored):
        raise HTTPException(409, "The run has no call that can be decided here.")
    if not calls:
        raise UsageError("Nothing was decided: tick at least one call.")
    if len(reason) > LONGEST_REASON:
        raise UsageError(f"Nothing was decided: a reason can be at most {LONGEST_REASON:,} characters long.")
    undecided = {str(each.call) for each in pending_in(stored.state)}
    if not undecided >= set(calls):
        raise HTTPException(409, "Nothing was decided: a call that you ticked has been decided since you opened it.")
    chosen: list[int | None] = [None] if undecided == set(calls) else [*sorted(map(int, set(calls)))]

    def record() -> None:
        try:
            # The journal takes a decision only while the run is still at the pause that this row was read in.
            decided = [
                each for call in chosen for each in decide(Sinks(), site.journal, stored.row, is_approved, reason, call)
            ]
        except UsageError:
            decided = []
        if len(decided) < len(set(calls)):
            raise HTTPException(
                409, "Someone else decided at the same moment. Each call shows the decision that holds."
            )

    async def record_and_hand_back(connect: ConnectQueue) -> bool:
        queue = await connect()  # first, so that no decision is spent while the queue is out of reach
        try:
            record()
        finally:  # since the last call may be ours even if another was not
            if is_ready := _is_ready(site, stored.row):
                await _hand_back(queue, stored.row)
        return is_ready

    if stored.row.queued and site.connect_queue:
        return run_to_end(record_and_hand_back(site.connect_queue))
    record()
    return False


def _is_ready(site: Site, paused: RunRow) -> bool:
    """With a call still undecided, a worker would only pause the run again, under the reviewer's hands."""
    now = site.stored(paused.run_id)
    return edition(now.row) == edition(paused) and not pending_in(now.state)


async def _hand_back(queue: Queue, row: RunRow) -> None:
    try:
        await asyncio.wait_for(queue.resume(row.run_id), QUEUE_SECONDS)
    except (UsageError, TimeoutError) as error:
        why = str(error) or f"Temporal did not answer in {QUEUE_SECONDS} s."
        raise HTTPException(502, f"The decision is recorded, but the queue has not taken the run back. {why}") from None
