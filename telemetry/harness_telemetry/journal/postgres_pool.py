"""Connections to PostgreSQL that belong to one process, and give up on a server that says nothing."""

import logging
import os
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

import psycopg
from psycopg_pool import ConnectionPool

from harness_telemetry.forking import in_forked_child
from harness_telemetry.journal.database import Row

MOST_CONNECTIONS = 8
CONNECT_SECONDS = 5
SILENT_SECONDS = 60

_DEFAULTS = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
# A prepared statement belongs to a session, and behind a pooler the next transaction may get another.
_FIXED = {"client_encoding": "utf8", "autocommit": True, "prepare_threshold": None}


class _Silence(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Row]):
    _patience: float | None = None

    @classmethod
    def connect(cls, *arguments: Any, **options: Any) -> Self:
        connection = super().connect(*arguments, **options)
        _connections.add(connection)
        return connection

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """For statements whose answer is due sooner or later than usual."""
        self._patience = seconds
        try:
            yield
        finally:
            self._patience = None

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """Every exchange passes here. Keepalives miss a frozen server or pooler, whose kernel still answers them."""
        try:
            return super().wait(_unless_silent(gen, self._patience or SILENT_SECONDS), *arguments, **options)
        except _Silence:
            self.pgconn.finish()
            raise


def _unless_silent(exchange: Generator[Any, Any, Any], seconds: float) -> Generator[Any, Any, Any]:
    """psycopg resumes an exchange when the socket is ready, and ten times a second when it is not."""
    heard = time.monotonic()
    try:
        wanted = next(exchange)
        while True:
            if ready := (yield wanted):
                heard = time.monotonic()
            elif time.monotonic() - heard > seconds:
                raise _Silence(f"the server has not answered for {seconds:g} s")
            wanted = exchange.send(ready)
    except StopIteration as end:
        return end.value


class _OwnPool(ConnectionPool[Connection]):
    def __init__(self, options: dict[str, Any]) -> None:
        self._pid = os.getpid()
        super().__init__(
            connection_class=Connection,
            kwargs=options,
            min_size=1,
            max_size=MOST_CONNECTIONS,
            timeout=1,
            reconnect_timeout=2,  # short, because its waits double and would outlast the restart
            open=False,
        )

    def __del__(self, getpid: Any = os.getpid) -> None:
        if self._pid == getpid():  # in a child it would wait for locks and threads that are the parent's
            super().__del__()


class Pool:
    """Each process gets connections of its own, so a child may go on with a journal that its parent opened."""

    def __init__(self, given: dict[str, Any]) -> None:
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it warns of each connection that a restart broke
        self._options: dict[str, Any] = _DEFAULTS | given | _FIXED
        self._pools: dict[int, _OwnPool] = {}

    def connect(self) -> Connection:
        """One outside the pool, which fails at once and says why."""
        return Connection.connect(**self._options)

    def connection(self) -> AbstractContextManager[Connection]:
        pool = self._pools.get(os.getpid()) or self._pools.setdefault(os.getpid(), _OwnPool(self._options))
        if pool.closed:
            pool.open()
        return pool.connection()

    def close(self) -> None:
        if pool := self._pools.get(os.getpid()):
            pool.close(timeout=0.5)


_connections: WeakSet[Connection] = WeakSet()


@in_forked_child
def _let_go_of_sockets() -> None:
    """Or the session of a parent that is killed would live on, with its lock. The server notices nothing of this."""
    for connection in _connections:
        with suppress(psycopg.Error, OSError), Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
    _connections.clear()
