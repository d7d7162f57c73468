"""Has a thread look at the journal for the router, so that no run waits long for it, and no event loop at all."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future

from harness.runtime.rollback import Rollback
from harness_telemetry.redaction import sentence

PATIENCE_SECONDS = 0.5  # the longest that a run waits for a look
EVERY_SECONDS = 1
STALE_SECONDS = 2
IDLE_SECONDS = 60  # the thread ends this long after the last run began

logger = logging.getLogger("harness")


class Lookout:
    def __init__(self, make: Callable[[], Rollback]) -> None:
        self._make, self.rollback = make, make()
        self._begin()

    def _begin(self) -> None:
        self._pid, self._lock, self._wanted = os.getpid(), threading.Lock(), threading.Event()
        self._next: Future[None] | None = None
        self._has_thread = self._is_failing = False
        self._asked = self._looked = float("-inf")
        self._busy_since: float | None = None

    def ask(self, is_urgent: bool) -> Future[None] | None:
        """The look that a run should wait for, unless the last one will do or the journal is not answering."""
        if self._pid != os.getpid():  # the parent's thread may have been halfway through an update
            withdrawn, self.rollback = self.rollback.withdrawn, self._make()
            self.rollback.withdrawn = withdrawn
            self._begin()
        with self._lock:
            self._asked = now = time.monotonic()
            is_stuck = now - (self._busy_since or now) >= PATIENCE_SECONDS
            is_needed = is_urgent or now - self._looked > STALE_SECONDS
            should_wait = is_needed and not is_stuck and not (self._is_failing and self._has_thread)
            if should_wait and not self._next:
                self._next = Future()
                self._next.set_running_or_notify_cancel()  # so that one cancelled run cannot cancel it for all
                self._wanted.set()
            if not self._has_thread:
                self._has_thread = True
                arguments = weakref.ref(self), self._wanted
                threading.Thread(target=_work, args=arguments, name="harness-rollback", daemon=True).start()
            return self._next if should_wait else None

    def _look(self) -> bool:
        """False once the thread should end."""
        with self._lock:
            self._wanted.clear()
            waiting, self._next, now = self._next, None, time.monotonic()
            if not waiting and now - self._asked > IDLE_SECONDS:
                self._has_thread = False
                return False
            self._busy_since = now
        try:
            self.rollback.look()
            self._is_failing = False
        except Exception as error:
            if not self._is_failing:
                logger.warning("harness: traffic stays as it is, since rollback failed: %s", sentence(str(error)))
            self._is_failing = True
        self._looked, self._busy_since = now, None
        if waiting:
            waiting.set_result(None)
        return True


def _work(reference: weakref.ref[Lookout], wanted: threading.Event) -> None:
    """It holds the lookout only while it looks, so that it ends with its agent."""
    while True:
        wanted.wait(EVERY_SECONDS)
        if not ((lookout := reference()) and lookout._look()):
            return
        del lookout
