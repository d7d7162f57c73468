"""What surrounds a measurement: the server's process, a folder for the journal, and room for a crowd's sockets."""

import http.client
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.overhead.driver import ROOT, settings

CACHE = ROOT / ".cache" / "bench"
OPEN_FILES = 8192


@dataclass(frozen=True)
class Seen:
    """What the server got. A request is the calls that its task had left, and its size in bytes."""

    requests: list[tuple[int, int]]
    spans: dict[str, int]
    content_in_spans: bool
    cpu: float


@contextmanager
def serving() -> Iterator[str]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < OPEN_FILES else OPEN_FILES, hard))
    command = [sys.executable, "-m", "benchmarks.overhead.server"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        if not (url := server.stdout and server.stdout.readline().strip()):
            raise SystemExit("The scripted server did not start.")
        yield url


def take(url: str) -> Seen:
    """What the server has got since it was last asked."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("POST", "/take")
        return Seen(**json.load(connection.getresponse()))


@contextmanager
def scratch() -> Iterator[Path]:
    """Beside the project, because the system's temporary folder may be in memory, where a commit costs nothing."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        yield Path(folder)


def environment(home: Path, url: str) -> dict[str, str]:
    """Without the developer's keys, proxies and settings, so that the defaults are measured."""
    kept = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "TIKTOKEN_CACHE_DIR")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        **settings(url),
        "HARNESS_HOME": str(home),
        "HARNESS_LOG": str(home / "harness.log"),
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "telemetry")]),
    }


def use_environment(home: Path, url: str) -> None:
    plain = environment(home, url)
    os.environ.clear()
    os.environ.update(plain)
