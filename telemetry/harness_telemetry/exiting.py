"""Stops the runs of every thread when the process is told to exit. Python tells only the main thread."""

import asyncio
import concurrent.futures.thread  # noqa: F401  # its exit hook waits for pools, so ours must be the newer, and run first
import gc
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import NoReturn

from harness_telemetry.forking import in_forked_child

POLL_SECONDS = 0.1
STOP_SECONDS = 10


@dataclass
class _Process:
    watches: set["Watch"] = field(default_factory=set)
    pending: int = 0  # a signal that has come, and that the main thread has yet to raise
    terminated: frozenset[threading.Thread] = frozenset()  # the threads that there were at SIGTERM
    ended_by: int = 0  # the signal that the main thread has ended after
    lock: threading.RLock = field(default_factory=threading.RLock)


_process = _Process()
_current: ContextVar["Watch | None"] = ContextVar("harness_watch", default=None)


class Watch:
    """A task that is cancelled when the process is told to exit, or when the run whose tool began it is cancelled."""

    def __init__(self) -> None:
        self.signal = 0
        self._thread, self._parent = threading.current_thread(), _current.get()
        self._was_cancelled = False

    @contextmanager
    def over_this_task(self) -> Iterator[None]:
        task = asyncio.current_task()
        assert task
        self._task, self._loop, self._earlier_cancels = task, task.get_loop(), task.cancelling()
        self._timer: asyncio.TimerHandle | None = None
        _process.watches.add(self)
        token = _current.set(self)
        try:
            if self.must_stop():
                raise asyncio.CancelledError
            if threading.current_thread() is not threading.main_thread():
                self._timer = self._loop.call_later(POLL_SECONDS, self._poll)
            yield
        except asyncio.CancelledError:
            self._was_cancelled = True
            raise
        finally:
            if self._timer:
                self._timer.cancel()
            _process.watches.discard(self)
            with suppress(ValueError):  # a task that was abandoned is closed in another context
                _current.reset(token)

    def must_stop(self) -> bool:
        parent = self._parent
        if parent and (parent in _process.watches or (parent._was_cancelled and parent._loop is not self._loop)):
            if parent._was_cancelled or parent.must_stop():
                self.signal = self.signal or parent.signal
                return True
        elif self._thread is not threading.main_thread():
            self.signal = self.signal or _signal_for(self._thread)
        return bool(self.signal)

    def cancel(self) -> None:
        """Once only, since a second cancellation would break into the recording of the first."""
        if self._parent and self._parent in _process.watches and self._parent._loop is self._loop:
            self._parent.cancel()
        elif self in _process.watches and self._task.cancelling() <= self._earlier_cancels:
            self._task.cancel()

    def stop(self, number: int) -> None:
        """From any thread."""
        self.signal = self.signal or number
        if self in _process.watches:
            with suppress(RuntimeError):  # the loop has closed meanwhile
                self._loop.call_soon_threadsafe(self.cancel)

    def _poll(self) -> None:
        if self.must_stop():
            self.cancel()
        self._timer = self._loop.call_later(POLL_SECONDS, self._poll)


async def unless_exiting() -> None:
    """Comes before what cannot be undone, which must not slip in ahead of a cancellation that is on its way."""
    if (watch := _current.get()) and watch.must_stop():
        watch.cancel()
        await asyncio.sleep(POLL_SECONDS)
        raise asyncio.CancelledError


def stop_runs(number: int) -> None:
    """For a signal handler. Until it calls `leave`, no other thread begins a run."""
    _process.pending = number
    if number == signal.SIGTERM:
        _process.terminated = frozenset(threading.enumerate())
    for watch in _process.watches.copy():
        watch.stop(number)


def leave(number: int) -> NoReturn:
    _process.pending = 0
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def exit_in_order(number: int, _: FrameType | None) -> None:
    """By default SIGTERM skips all clean-up. As an exit, it cancels the runs under way and flushes their spans."""
    is_left_to_a_loop = False
    with suppress(RuntimeError):
        is_left_to_a_loop = bool(asyncio.get_running_loop().call_soon_threadsafe(leave, number))
    stop_runs(number)
    if not is_left_to_a_loop:
        leave(number)


def _signal_for(thread: threading.Thread) -> int:
    """0 again once the application has caught the exit and gone on."""
    if number := _process.pending or _process.ended_by:
        return number
    error, seen = _handled_by_main_thread(), set()
    while error and id(error) not in seen:
        if isinstance(error, KeyboardInterrupt):
            return signal.SIGINT
        if isinstance(error, SystemExit) and thread in _process.terminated:
            return signal.SIGTERM
        seen.add(id(error))
        error = error.__context__
    return 0


def _handled_by_main_thread() -> BaseException | None:
    """As when it waits for a pool at the end of a `with` block. Ctrl-C shows in no other way without a handler.

    No public function tells another thread's exception. This one is in the manual of `sys`, despite its underscore.
    """
    if not hasattr(sys, "_current_exceptions"):
        return None
    main = threading.main_thread().ident or 0
    if sys.version_info >= (3, 12):
        return sys._current_exceptions().get(main)
    with _process.lock:
        was_collecting = gc.isenabled()
        gc.disable()  # a collection inside the call can deadlock Python 3.11
        try:
            return sys._current_exceptions().get(main, (None, None, None))[1]
        finally:
            if was_collecting:
                gc.enable()


def _after_main_thread() -> None:
    """Waits for the endings, because Python would not wait for those in daemon threads."""
    if _process.terminated:
        _process.ended_by = signal.SIGTERM
    elif isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _process.ended_by = signal.SIGINT
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline and any(
        each._loop.is_running() and each.must_stop() for each in _process.watches.copy()
    ):
        time.sleep(0.01)


@in_forked_child
def _start_afresh() -> None:
    global _process
    _process = _Process()
    _current.set(None)


# `atexit` is too late: its hooks run when Python has waited for every thread, and so for every run.
# No public hook is earlier. A thread that joins the main one would wake, in Python 3.13, only when the pools are done.
with suppress(RuntimeError, AttributeError):  # imported while Python exits, or a Python without this private hook
    threading._register_atexit(_after_main_thread)  # type: ignore[attr-defined]
