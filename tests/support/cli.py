"""Runs the real `harness` command in a subprocess, in the test's folder and environment."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from support.shared import ROOT

COMMAND = [sys.executable, "-P", "-m", "harness"]  # -P: like the installed script, without the folder on the path
PATIENCE_SECONDS = 90

# Measuring every process that a test starts nearly doubles the suite's time. A worker's own measuring has begun by now.
if "PYTEST_XDIST_WORKER" in os.environ and os.environ.get("COVERAGE") != "all":
    os.environ.pop("COVERAGE_PROCESS_CONFIG", None)

_AT_IMPORT = dict(os.environ)
_is_free = threading.Lock()
_servers = []


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def complaint(self):
        """The one sentence that misuse gets."""
        assert (self.status, self.out, len(self.err.splitlines())) == (2, "", 1), self
        return self.err.strip()


@contextmanager
def started(*arguments, env=None, cwd=None, **streams):
    """A command under way. In `env`, None removes a variable."""
    variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=variables, cwd=cwd, **pipes | streams) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, stdin=b""):
    out, err = process.communicate(stdin, PATIENCE_SECONDS)
    return Finished(process.returncode, (out or b"").decode(), (err or b"").decode())


def harness(*arguments, stdin=b"", env=None, cwd=None):
    variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    # What Python itself reads as it starts needs a new interpreter, and the server takes one command at a time.
    if (
        sys.platform != "linux"
        or _of_python(variables) != _of_python(_AT_IMPORT)
        or not _is_free.acquire(blocking=False)
    ):
        with started(*arguments, env=env, cwd=cwd) as process:
            return finish(process, stdin)
    try:
        return _forked(_fork_server(), [list(map(str, arguments)), variables, str(Path(cwd or ".").resolve())], stdin)
    finally:
        _is_free.release()


def _forked(line, request, stdin):
    with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        socket.send_fds(line, [json.dumps(request).encode()], [each.fileno() for each in (given, out, err)])
        child = int(line.recv(20))
        try:
            status = int(line.recv(20))
        except BaseException:
            os.kill(child, signal.SIGKILL)
            line.recv(20)
            raise
        out.seek(0)
        err.seek(0)
        return Finished(status, out.read().decode(), err.read().decode())


def _of_python(variables):
    return {name: value for name, value in variables.items() if name.startswith(("PYTHON", "LC_", "LANG", "TZ"))}


@cache
def _fork_server():
    """It ends when this process does, and so closes the line."""
    line, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with theirs:
        _servers.append(subprocess.Popen(command, pass_fds=[theirs.fileno()], env=_AT_IMPORT, cwd=ROOT, **quiet))
    line.settimeout(PATIENCE_SECONDS)
    return line


def harness_on_terminal(*arguments):
    """Standard error is a terminal, and `err` is all that was written to it."""
    screen, terminal = pty.openpty()
    with started(*arguments, env={"TERM": "xterm", "COLUMNS": 200}, stderr=terminal) as process:
        os.close(terminal)
        written = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while piece := os.read(screen, 65536):
                written += piece
        os.close(screen)
        done = finish(process)
    return Finished(done.status, done.out, written.decode())


def on(provider):
    """The flags for a scripted provider."""
    return "--model", "scripted", "--base-url", provider.url


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
