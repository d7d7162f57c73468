"""Works the queue with one agent."""

import asyncio
import json
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from harness.agent import Agent, router_of
from harness.errors import UsageError
from harness.fleet.delivery import Delivery, count_as_cancelled
from harness.fleet.queue import LARGEST_ORDER, TaskQueue
from harness.fleet.workflow import Order, Receipt, TaskWorkflow
from harness.runtime.router import Router
from harness_telemetry.journal import Journal, JournalError, RunTaken
from harness_telemetry.otlp.propagation import continuing
from harness_telemetry.redaction import redact_all, sentence

HEARTBEAT = timedelta(seconds=2)
FIRST_OUTAGE_WAIT = 5  # seconds; each later one is twice as long
LONGEST_OUTAGE_WAIT = 3600


@dataclass(frozen=True)
class _Activities:
    router: Router
    journal: Journal
    outage_retries: int

    @activity.defn(name="harness_work")
    async def work(self, order: Order) -> Receipt:
        info, beating = activity.info(), asyncio.create_task(_beat())
        offered = info.current_attempt_scheduled_time
        ticket, waited = int(offered.timestamp() * 1000), max((info.started_time - offered).total_seconds(), 0)
        may_retry = order.outages < self.outage_retries
        delivery = Delivery(self.router, self.journal, order, ticket, waited, may_retry, _is_cancelled_by_user)
        try:
            with continuing(order.trace):
                result = redact_all((await delivery.run()).as_dict())
        except (UsageError, JournalError) as error:
            is_hopeless = isinstance(error, UsageError) and not isinstance(error.__cause__, RunTaken)
            raise ApplicationError(sentence(str(error)), non_retryable=is_hopeless) from None
        finally:
            beating.cancel()
        if len(json.dumps(result)) > LARGEST_ORDER:
            result |= {"output": f"[Too large for the queue: see `harness show {order.run_id} --json`.]", "pending": []}
        wait = min(FIRST_OUTAGE_WAIT * 2**order.outages, LONGEST_OUTAGE_WAIT)
        return Receipt(result, None if delivery.is_final else wait)

    @activity.defn(name="harness_cancel")
    async def cancel(self, order: Order) -> Receipt:
        await asyncio.to_thread(count_as_cancelled, self.journal, order.run_id)
        return Receipt({})


async def work_until(
    stop: asyncio.Event, queue: TaskQueue, agent: Agent, concurrency: int, drain_seconds: float, outage_retries: int
) -> None:
    """Runs under way at `stop` get `drain_seconds` to end, and are then handed to another worker."""
    if not (journal := router_of(agent).first.sinks.journal):
        raise UsageError("A worker needs the journal, which is switched off.")
    activities = _Activities(router_of(agent), journal, outage_retries)
    async with Worker(
        queue.client,
        task_queue=queue.name,
        workflows=[TaskWorkflow],
        activities=[activities.work, activities.cancel],
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=HEARTBEAT,
        graceful_shutdown_timeout=timedelta(seconds=drain_seconds),
        # A workflow that is cached here would wait for this worker after its death, and a frozen poll swallows a task.
        max_cached_workflows=0,
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
    ):
        await stop.wait()


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT.total_seconds())
        activity.heartbeat()


def _is_cancelled_by_user() -> bool:
    details = activity.cancellation_details()
    return bool(details and details.cancel_requested)
