"""This process's connections to one SQLite file, and the file's identity.

SQLite keeps a table of its locks for the whole process. A forked child would inherit the table without the locks, and
could then lose what it writes. So no connection is open across a fork.
"""

import atexit
import logging
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

MOST_IDLE = 8
BUSY_SECONDS = 0.1  # SQLite's own wait cannot be interrupted, so the caller tries again and again
FORK_SECONDS = 60

Identity = tuple[int, int] | None


class Connections:
    def __init__(self, path: Path) -> None:
        self.path, self._log = path, Path(f"{path}-wal")
        self.generation = 0  # rises when the file is found to be deleted or replaced
        self._idle: list[sqlite3.Connection] = []
        create(path)
        self._file = _identity(path)
        self._log_file: Identity = None
        _pools.add(self)

    @property
    def is_read_only(self) -> bool:
        """Not so if it was deleted, since the next use makes it anew."""
        return any(os.access(each, os.F_OK) and not os.access(each, os.W_OK) for each in (self.path, self.path.parent))

    def has_moved(self) -> bool:
        return _identity(self.path) != self._file or self._log_file not in (None, _identity(self._log))

    @contextmanager
    def borrowed(self) -> Iterator[sqlite3.Connection]:
        with _gate:
            _gate.wait_for(lambda: not _forking or threading.get_ident() in _users)
            if self.has_moved():
                self._let_go()
            connection, generation = self._idle.pop() if self._idle else None, self.generation
            _users[threading.get_ident()] += 1
        try:
            connection = connection or self._open()
            yield connection
        finally:
            with _gate:
                if connection and generation == self.generation and not connection.in_transaction:
                    self._log_file = self._log_file or _identity(self._log)
                    # A snapshot would not see what the journal's owner writes later.
                    if (self._log_file or not self.is_read_only) and len(self._idle) < MOST_IDLE:
                        self._idle.append(connection)
                        connection = None
                if connection:
                    connection.close()
                _users[threading.get_ident()] -= 1
                if not _users[threading.get_ident()]:
                    del _users[threading.get_ident()]
                _gate.notify_all()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._log_file = None

    def _open(self) -> sqlite3.Connection:
        # Reading usually makes two files beside the journal. If they are not there, nobody is writing to it.
        mode = "rw" if not self.is_read_only else "ro" if self._log.exists() else "ro&immutable=1"
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}", BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _let_go(self) -> None:
        if self._log_file and self._log_file == _identity(self._log):
            # The file went without its log, which holds its latest runs, and would damage a file that takes its place.
            with suppress(sqlite3.Error, IndexError):
                self._idle[0].execute("PRAGMA wal_checkpoint(TRUNCATE)")
            for suffix in ("-wal", "-shm"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self.close()
        if _identity(self.path) != self._file:
            logger.warning(
                "harness: the journal %s was deleted or replaced. Runs that it held are not in the new one.", self.path
            )
        create(self.path)
        self._file, self.generation = _identity(self.path), self.generation + 1


def create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    leftovers = [each for suffix in ("-wal", "-shm") if (each := Path(f"{path}{suffix}")).exists()]
    # Closing any descriptor drops this process's locks on a file, so an existing one is left to SQLite.
    if not path.exists():
        for each in leftovers:  # of a journal that was deleted, and that another process may still have open
            each.unlink(missing_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def _identity(path: Path) -> Identity:
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino


logger = logging.getLogger("harness")

_pools: WeakSet[Connections] = WeakSet()
_gate = threading.Condition()
_users: Counter[int] = Counter()  # the threads that have a connection
_forking = 0


@atexit.register
def close_idle() -> None:
    """The last connection to close folds the log into the file, which can then be copied alone."""
    with _gate:
        for pool in _pools:
            pool.close()


def _before_fork() -> None:
    global _forking
    _gate.acquire()
    _forking += 1
    _gate.wait_for(lambda: _users.keys() <= {threading.get_ident()}, FORK_SECONDS)
    close_idle()


def _in_parent() -> None:
    global _forking
    _forking -= 1
    _gate.notify_all()
    _gate.release()


def _in_child() -> None:
    global _forking, _gate
    _forking, _gate = 0, threading.Condition()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
