"""Runs a coroutine from ordinary code: in a script, or in a notebook whose own loop is already running."""

import asyncio
import contextvars
import os
import signal
import threading
import time
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from harness.tools.context import current_call
from harness_telemetry.exiting import POLL_SECONDS, STOP_SECONDS, Watch, exit_in_order, leave, stop_runs

T = TypeVar("T")

CLOSE_SECONDS = 0.5


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C and SIGTERM cancel the work, let it record that, and then take their usual effect."""
    watch, outer = Watch(), _running_loop()

    async def watched() -> T:
        with watch.over_this_task():
            return await work

    with closing(work), _signals_stop(watch, outer):
        return _drive_in_thread(watched(), watch) if outer else _drive(watched())


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _drive(work: Coroutine[Any, Any, T]) -> T:
    """Not `asyncio.run`, which would wait without end for a tool that ignores cancellation."""
    with _new_loop() as loop:
        task = loop.create_task(work)
        try:
            return loop.run_until_complete(task)
        finally:
            # A signal handler's exception can leave it under way, with an ending to record and servers to stop.
            if not task.done():
                if not task.cancelling():
                    task.cancel()
                loop.run_until_complete(asyncio.wait([task], timeout=STOP_SECONDS))
            for each in asyncio.all_tasks(loop):
                each.cancel()
            left = {*asyncio.all_tasks(loop), loop.create_task(loop.shutdown_asyncgens())}
            loop.run_until_complete(asyncio.wait(left, timeout=CLOSE_SECONDS))


@contextmanager
def _new_loop() -> Iterator[asyncio.AbstractEventLoop]:
    threads: list[threading.Thread] = []
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(None, "asyncio", lambda: threads.append(threading.current_thread())))
    try:
        yield loop
    finally:
        loop.close()
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())


def _drive_in_thread(work: Coroutine[Any, Any, T], watch: Watch) -> T:
    outcome: Future[T] = Future()

    def drive() -> None:
        try:
            outcome.set_result(_drive(work))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(drive,), name="harness-loop", daemon=True)
    try:
        thread.start()
        while not outcome.done():
            wait([outcome], POLL_SECONDS)  # on Windows, no signal breaks into a wait
    except BaseException:  # from the application's own signal handler, or a second Ctrl-C
        watch.stop(signal.SIGINT)
        raise
    finally:
        with suppress(RuntimeError):  # it never started
            thread.join(STOP_SECONDS)
    return outcome.result()


def _usual_handlers(outer: asyncio.AbstractEventLoop | None) -> dict[int, Any]:
    """Those that only end the program. asyncio's and ours act through the outer loop, which the caller is blocking."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    interrupt, terminate = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    is_asyncios = isinstance(getattr(getattr(interrupt, "func", None), "__self__", None), asyncio.Runner)
    usual: dict[int, Any] = {}
    if interrupt is signal.default_int_handler or is_asyncios:
        usual[signal.SIGINT] = interrupt
    if terminate == signal.SIG_DFL or (outer and terminate is exit_in_order):
        usual[signal.SIGTERM] = terminate
    return usual


@contextmanager
def _signals_stop(watch: Watch, outer: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    usual, pid = _usual_handlers(outer), os.getpid()
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if os.getpid() != pid:  # a child that a tool forked
            signal.signal(number, usual[number])
            signal.raise_signal(number)
        elif not received:
            received.append(number)
            watch.stop(number)
            stop_runs(number)
        elif number == signal.SIGINT:  # a second Ctrl-C gets out of a tool that blocks the loop
            raise KeyboardInterrupt

    for number in usual:
        signal.signal(number, stop)
    try:
        yield
    except asyncio.CancelledError:
        if watch.signal and not received:  # SystemExit ends a thread without a traceback
            raise SystemExit(128 + watch.signal) from None
        raise
    finally:
        for number, handler in usual.items():
            if signal.getsignal(number) is stop:
                signal.signal(number, handler)
        if received:
            if outer and current_call.get() and received[0] == signal.SIGTERM:  # an exit in a tool is only its crash
                outer.call_soon(leave, received[0])
            leave(received[0])
