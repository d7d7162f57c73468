"""Runs a coroutine from ordinary code: in a script, or in a notebook whose own loop is already running."""

import asyncio
import contextvars
import signal
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

CLOSE_SECONDS = 0.5
STOP_SECONDS = 10


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C and SIGTERM cancel the work, let it record that, and then take their usual effect."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with _signals_cancel(task):
        if not _is_in_a_loop():
            return _drive(loop, task)
        with ThreadPoolExecutor(1, "harness-loop") as thread:
            return thread.submit(contextvars.copy_context().run, _drive, loop, task).result()


def _is_in_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _drive(loop: asyncio.AbstractEventLoop, task: asyncio.Task[T]) -> T:
    """Not `asyncio.run`, which would wait without end for a tool that ignores cancellation."""
    try:
        return loop.run_until_complete(task)
    finally:
        # A signal handler's exception can leave it under way, with an ending to record and servers to stop.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task], timeout=STOP_SECONDS))
        for each in asyncio.all_tasks(loop):
            each.cancel()
        closing = {*asyncio.all_tasks(loop), loop.create_task(loop.shutdown_asyncgens())}
        loop.run_until_complete(asyncio.wait(closing, timeout=CLOSE_SECONDS))
        loop.close()


@contextmanager
def _signals_cancel(task: asyncio.Task[Any]) -> Iterator[None]:
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number, handler in usual.items() if is_main and signal.getsignal(number) == handler]
    received: list[int] = []

    def cancel(number: int, _: object) -> None:
        if received and number == signal.SIGINT:  # a second Ctrl-C gets out of a tool that blocks the loop
            raise KeyboardInterrupt
        if not received:
            with suppress(RuntimeError):  # the loop has closed meanwhile
                task.get_loop().call_soon_threadsafe(task.cancel)
        received.append(number)

    for number in taken:
        signal.signal(number, cancel)
    try:
        yield
    except asyncio.CancelledError:
        if not received:
            raise
    finally:
        for number in taken:
            signal.signal(number, usual[number])
    if received:
        raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
