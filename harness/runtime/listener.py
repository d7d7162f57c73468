"""Gives a run's events to the caller's `on_event`, which may be async."""

import asyncio
import contextvars
import inspect
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self

from harness_telemetry.events import Event
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import Labels

GRACE_SECONDS = 1  # for an async listener to catch up, once the run is cancelled


class Listener:
    """Awaits one event's handling after another, beside the run, and all of them before the block is left."""

    def __init__(self, on_event: Callable[[Event], Any] | None, sinks: Sinks) -> None:
        self._on_event, self._sinks = on_event, sinks
        self._waiting: deque[tuple[Awaitable[Any], Labels]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._context = contextvars.copy_context()  # the caller's, and not that of whichever call is under way

    def under(self, labels: Labels) -> Callable[[Event], None] | None:
        return None if self._on_event is None else partial(self._hear, self._on_event, labels)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not self._worker or self._worker.done():
            return
        try:
            await asyncio.wait([self._worker], timeout=GRACE_SECONDS if kind else None)
        finally:
            self._worker.cancel()
            while self._waiting:
                handling, labels = self._waiting.popleft()
                if inspect.iscoroutine(handling):
                    handling.close()
                self._sinks.failed(labels, "listener", TimeoutError("the run was cancelled"))

    def _hear(self, on_event: Callable[[Event], Any], labels: Labels, event: Event) -> None:
        handling = on_event(event)
        if inspect.isawaitable(handling) and not asyncio.isfuture(handling):  # a task of the caller's runs by itself
            self._waiting.append((handling, labels))
            if not self._worker or self._worker.done():
                self._worker = asyncio.create_task(self._work(), context=self._context)

    async def _work(self) -> None:
        while self._waiting:
            handling, labels = self._waiting.popleft()
            try:
                await handling
            except Exception as error:
                self._sinks.failed(labels, "listener", error)
            except asyncio.CancelledError:  # a stray one must not cost the later events; after ours, none is left
                self._sinks.failed(labels, "listener", TimeoutError("it was cancelled"))
