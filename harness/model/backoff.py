"""The wait between two attempts, of a model or of a tool."""

import asyncio
import random
from dataclasses import dataclass

from harness_telemetry.events import Retried
from harness_telemetry.recorder import Recorder

LONGEST_BACKOFF = 30
LONGEST_ASKED_WAIT = 120


@dataclass(slots=True)
class Backoff:
    first_seconds: float
    recorder: Recorder
    deadline: float | None = None  # on the event loop's clock

    async def wait(self, target: str, cause: str, attempt: int, asked: float | None = None) -> bool:
        """False, at once, if the wait would outlast the task's deadline or anyone's patience."""
        if asked is None:
            seconds = min(self.first_seconds * 2 ** (attempt - 1), LONGEST_BACKOFF) * random.uniform(0.5, 1)
        else:
            seconds = asked * random.uniform(1, 1.1)  # so that runs that were refused together do not return together
        is_too_late = self.deadline is not None and asyncio.get_running_loop().time() + seconds > self.deadline
        if is_too_late or (asked or 0) > LONGEST_ASKED_WAIT:
            return False
        with self.recorder.scope(Retried(target=target, cause=cause, attempt=attempt, wait_seconds=seconds)):
            await asyncio.sleep(seconds)
        return True
