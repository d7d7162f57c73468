"""What Temporal runs for one task. It decides nothing about the run but when to offer it to a worker again.

Temporal replays this code against old histories, so a change to the order of its calls needs `workflow.patched`.
"""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

HEARTBEAT_TIMEOUT = timedelta(seconds=15)
# Only a lost worker or journal fails an activity. A task that fails is a result, so the queue never runs it again.
_UNTIL_A_WORKER_TAKES_IT = RetryPolicy(maximum_interval=timedelta(seconds=8))


@dataclass
class Order:
    run_id: str
    task: str = ""  # empty if the journal has the run already
    user: str = ""
    tags: list[str] = field(default_factory=list)
    case: dict[str, Any] | None = None
    trace: dict[str, str] = field(default_factory=dict)
    outages: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    conversation: str = ""
    private: bool = False
    deps: Any = None  # as JSON


@dataclass
class Receipt:
    result: dict[str, Any]
    resume_after: float | None = None  # seconds


@workflow.defn(name="harness_task", sandboxed=False)
class TaskWorkflow:
    @workflow.run
    async def run(self, order: Order) -> Receipt:
        try:
            while (receipt := await _offer("harness_work", order)).resume_after is not None:
                await workflow.sleep(receipt.resume_after)
                order = replace(order, outages=order.outages + 1)
        except (asyncio.CancelledError, ActivityError) as error:
            if is_cancelled_exception(error):
                await _offer("harness_cancel", order)
            raise
        return receipt


async def _offer(activity: str, order: Order) -> Receipt:
    receipt: Receipt = await workflow.execute_activity(
        activity,
        order,
        result_type=Receipt,
        start_to_close_timeout=timedelta(days=365),  # the variant has the deadline
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=_UNTIL_A_WORKER_TAKES_IT,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return receipt
