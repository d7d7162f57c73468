"""The submitter's side of the queue."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any, Self

from pydantic_core import to_jsonable_python
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import CancelledError
from temporalio.service import RPCError, RPCStatusCode

from harness.errors import UsageError
from harness.fleet.workflow import Order, Receipt, TaskWorkflow
from harness.model.wires.chat import wire_message
from harness.result import Result
from harness.runtime.history import History
from harness.runtime.job import Job, Tags, new_job
from harness.state.usage import Usage
from harness_telemetry.otlp.propagation import submitting
from harness_telemetry.redaction import guard, sentence
from harness_telemetry.vocabulary import Blame, Outcome, Reason

DEFAULT_ADDRESS = "localhost:7233"
DEFAULT_QUEUE = "harness"
CONNECT_SECONDS = 10
LARGEST_ORDER = 1_500_000  # bytes of JSON; Temporal refuses a payload of 2 MB


class TaskQueue:
    def __init__(self, client: Client, name: str = DEFAULT_QUEUE) -> None:
        self.client, self.name = client, name

    @classmethod
    async def connect(cls, address: str | None = None, name: str = DEFAULT_QUEUE) -> Self:
        """The namespace, TLS and the API key come from Temporal's own TEMPORAL_* variables."""
        options = ClientConfig.load_client_connect_config()
        options["target_host"] = address = address or options.get("target_host") or DEFAULT_ADDRESS
        guard(options.get("api_key"))
        try:
            return cls(await asyncio.wait_for(Client.connect(**options), CONNECT_SECONDS), name)
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise UsageError(
                f"Temporal does not answer at {address}. Start it, or give --temporal HOST:PORT."
            ) from error

    async def submit(
        self,
        task: str,
        *,
        run_id: str | None = None,
        user: str | None = None,
        tags: Tags = (),
        history: History | None = None,
        conversation: str | None = None,
        private: bool = False,
        deps: Any = None,
    ) -> str:
        """Returns the run's id. A task whose id was submitted before is not run again."""
        order = order_of(
            new_job(
                task,
                run_id=run_id,
                user=user,
                tags=tags,
                history=history,
                conversation=conversation,
                private=private,
                deps=deps,
            )
        )
        await self.start(order)
        return order.run_id

    async def result(self, run_id: str) -> Result:
        """Waits until the run has ended for good, or has paused."""
        try:
            with _explained(run_id):
                receipt = await self.client.get_workflow_handle(run_id, result_type=Receipt).result()
        except WorkflowFailureError as error:
            if isinstance(error.cause, CancelledError):
                verdict = Outcome.CANCELLED, Reason.CANCELLED, Blame.NONE
                return Result("", *verdict, "The run was cancelled.", run_id, "", 0, 0, Usage())
            raise UsageError(sentence(f"Run {run_id} was given up: {error.cause.__cause__ or error.cause}")) from error
        return Result.of_dict(receipt.result)

    async def cancel(self, run_id: str) -> None:
        with _explained(run_id):
            await self.client.get_workflow_handle(run_id).cancel()

    async def resume(self, run_id: str, *, deps: Any = None) -> None:
        """Queue a paused run again, once its calls are decided."""
        handle, name = self.client.get_workflow_handle(run_id), self.name
        with suppress(RPCError, WorkflowFailureError):  # Temporal keeps a closed workflow only for a while
            name = (await handle.describe()).task_queue
            await handle.result()  # it may still be closing, and would then be taken for the new one
        await TaskQueue(self.client, name).start(Order(run_id, deps=_as_json(deps)))

    async def start(self, order: Order) -> None:
        with submitting(order.run_id, self.name) as trace, _explained(order.run_id):
            await self.client.start_workflow(
                TaskWorkflow.run,
                replace(order, trace=trace),
                id=order.run_id,
                task_queue=self.name,
                task_timeout=timedelta(seconds=5),
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )


def order_of(job: Job) -> Order:
    order = Order(
        job.run_id, job.task, job.user, list(job.tags), job.case, history=list(map(wire_message, job.history))
    )
    order.conversation, order.private, order.deps = job.conversation, job.private, _as_json(job.deps)
    if len(json.dumps(asdict(order))) > LARGEST_ORDER:
        raise UsageError(f"A queued task can be at most {LARGEST_ORDER:,} bytes as JSON. Let a tool read the rest.")
    return order


def _as_json(deps: Any) -> Any:
    try:
        return to_jsonable_python(deps)
    except ValueError as error:
        raise UsageError(f"The deps of a queued run travel as JSON, and these cannot: {error}.") from None


@contextmanager
def _explained(run_id: str) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        is_unknown = error.status == RPCStatusCode.NOT_FOUND and "amespace" not in error.message
        words = f"The queue has no open run {run_id}." if is_unknown else f"Temporal refused: {error.message}"
        raise UsageError(sentence(words)) from error
