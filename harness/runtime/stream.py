"""A run as an async iterator."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from harness.result import Result
from harness.runtime.job import Job
from harness.runtime.router import Router
from harness.runtime.runner import run_job
from harness_telemetry.events import Event
from harness_telemetry.exiting import Watch

Item = str | Event | Result


async def stream(router: Router, job: Job) -> AsyncGenerator[Item, None]:
    """The run has a task of its own, so that no span is ever current across a `yield`."""
    items: asyncio.Queue[Item | None] = asyncio.Queue()

    def on_event(event: Event) -> Any:
        items.put_nowait(event)
        return None if job.on_event is None else job.on_event(event)

    async def watched() -> Result:
        with Watch().over_this_task():
            config = await router.route_async(job)
            return await run_job(config, replace(job, stream=True, on_event=on_event, on_text=items.put_nowait))

    run = asyncio.create_task(watched())
    run.add_done_callback(lambda _: items.put_nowait(None))
    try:
        while (item := await items.get()) is not None:
            yield item
        yield run.result()
    finally:
        if run.cancel():
            await asyncio.wait([run])
