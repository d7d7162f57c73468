"""The log sink: one structlog line for each event, with its counts and timings and none of its content."""

import logging
import os
import sys
from collections.abc import MutableMapping
from datetime import UTC, datetime
from functools import cache
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import msgspec

from harness_telemetry.events import Event
from harness_telemetry.vocabulary import Labels

LOG_FILE_BYTES = 20_000_000
_NOT_LOGGED = ("started", "ended", "policy", "shares", "trace_id", "agent")
_encode = msgspec.json.Encoder(enc_hook=repr).encode


class LogSink:
    def __init__(self, run_id: str, labels: Labels) -> None:
        # Left unconfigured, structlog prints to standard output, which belongs to the application.
        structlog = sys.modules.get("structlog")
        configured = structlog and structlog.is_configured()
        self._log = configured and structlog and structlog.get_logger("harness").bind(run_id=run_id, **labels._asdict())

    def record(self, trace_id: str, event: Event, facts: dict[str, Any]) -> None:
        if self._log:
            fields = facts.copy()
            for name in _NOT_LOGGED:
                fields.pop(name, None)
            write = self._log.warning if event.error else self._log.info
            write(event.KIND, trace_id=trace_id, seconds=round(event.seconds, 4), **fields)


def configure(destination: str) -> None:
    """Send JSON lines to `stderr` or to a file, unless the application has set structlog up itself."""
    import structlog

    if structlog.is_configured():
        return
    structlog.configure(
        processors=[structlog.contextvars.merge_contextvars, _render],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _StandardError() if destination == "stderr" else _file(destination),
        cache_logger_on_first_use=True,
    )


class _StandardError:
    """Goes around structlog's lock and the stream's, either of which a forked child could find held for ever."""

    def write(self, line: str) -> None:
        if sys.stderr is sys.__stderr__:
            os.write(2, f"{line}\n".encode())
        else:
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()

    info = warning = error = critical = write


class _LogFile:
    """Takes only the rotation from the standard handler, which would build a record and stat the file for each line."""

    def __init__(self, path: str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._handler = RotatingFileHandler(path, backupCount=1, encoding="utf-8")
        self._size, self._is_rotated = Path(path).stat().st_size, Path(path).is_file()

    def write(self, line: str) -> None:
        handler = self._handler
        handler.acquire()  # `logging` renews this lock in a forked child
        try:
            if self._size > LOG_FILE_BYTES and self._is_rotated:
                handler.doRollover()
                self._size = 0
            assert handler.stream
            # Unbuffered, or Python would complain at exit of each line that a full disk refused.
            self._size += os.write(handler.stream.fileno(), f"{line}\n".encode())
        finally:
            handler.release()

    info = warning = error = critical = write


_file = cache(_LogFile)


def _render(_: object, level: str, fields: MutableMapping[str, Any]) -> str:
    """The level, the time and JSON in one processor, since there is a line for every event."""
    fields["level"], fields["timestamp"] = level, datetime.now(UTC)
    return _encode(fields).decode()
