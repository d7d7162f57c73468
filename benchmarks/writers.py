"""Commits a second of 1, 4 and 16 processes on one PostgreSQL journal, while a follower must see each event once.

Each process records one run after another, with no model: a claim, then six commits of four events, each awaited.
"In turn" has every commit take the writers' lock alone. A relay adds the delay of a network, which is what makes a
lock costly. Everything runs on this machine. Run it as `python -m benchmarks.writers`.
"""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness_telemetry.events import Ended, Event, Started, ToolCalled
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.journal.feed import Feed
from harness_telemetry.journal.postgres import Postgres
from harness_telemetry.journal.takeover import reserve

ROOT = Path(__file__).parents[1]
SECONDS, WRITERS, ROUND_TRIPS_MS = 5, (1, 4, 16), (0, 2, 10)
COMMITS, EVENTS = 6, 4  # to a run, and to a commit


class Figures(NamedTuple):
    commits: int
    seconds: float
    cpu_seconds: float  # of the writers


async def write(url: str, seconds: str, way: str) -> None:
    database: Any = Postgres(url)
    if way == "in turn":
        database.shared_transaction = lambda subject="": database.transaction()
    journal, commits = Journal(database), 0
    journal.runs(limit=1)  # so that its connection is open
    print(flush=True)
    sys.stdin.readline()
    end, cpu = time.monotonic() + float(seconds), time.process_time()
    while time.monotonic() < end:
        log = reserve(journal, RunRow(os.urandom(8).hex(), "agent", "default", "live", time.time_ns()))
        events: list[Event] = [
            Started(),
            *(ToolCalled() for _ in range(COMMITS * EVENTS - 2)),
            Ended(outcome="success"),
        ]
        for seq, event in enumerate(events, 1):
            event.seq = seq
            log.append(event, event.split()[0], {"note": os.urandom(100).hex()})
            if seq % EVENTS == 0:
                await log.committed()
        commits += 1 + COMMITS
    print(commits, time.process_time() - cpu, flush=True)
    database.close()


async def relay(port: str, round_trip_ms: str) -> None:
    loop, delay = asyncio.get_running_loop(), float(round_trip_ms) / 1000

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float) -> None:
        with suppress(ConnectionError):
            while data := await source.read(2**16):
                loop.call_later(delay, target.write, data) if delay else target.write(data)
        loop.call_later(delay, target.close)

    async def join(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", int(port))
        await asyncio.gather(carry(from_client, to_server, 0), carry(from_server, to_client, delay))

    server = await asyncio.start_server(join, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def started(*arguments: object) -> Iterator[Any]:
    command = [sys.executable, "-m", "benchmarks.writers", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def measure(url: str, writers: int, seconds: float, way: str = "side by side", round_trip_ms: int = 0) -> Figures:
    """`url` is that of an empty database."""
    with ExitStack() as stack:
        feed, port = Feed(stack.enter_context(closing(Postgres(url)))), urlsplit(url).port
        if round_trip_ms:
            other = stack.enter_context(started("relay", port, round_trip_ms)).stdout.readline().strip()
            url = url.replace(f":{port}/", f":{other}/")
        processes = [stack.enter_context(started("write", url, seconds, way)) for _ in range(writers)]
        for each in processes:
            each.stdout.readline()
        for each in processes:
            print(file=each.stdin, flush=True)
        began, seen = time.monotonic(), [0]
        while time.monotonic() < began + seconds:
            seen += [row[0] for row in feed.after(seen[-1], 2**62)]
            time.sleep(0.05)
        reports = [each.stdout.readline().split() for each in processes]
        took, commits = time.monotonic() - began, sum(int(each[0]) for each in reports)
        seen += [row[0] for row in feed.after(seen[-1], 2**62)]
        stored = [position for (position,) in feed.database.query("SELECT position FROM events ORDER BY position")]
        assert len(stored) == commits // (1 + COMMITS) * COMMITS * EVENTS, "The journal lacks events."
        assert seen[1:] == stored, f"The follower saw {len(seen) - 1} of {len(stored)} events."
        return Figures(commits, took, sum(float(each[1]) for each in reports))


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    from support.fleet import PostgresServer

    print(f"Commits a second on {os.cpu_count()} cores, and the CPU that each took its writer")
    with PostgresServer() as server:
        for round_trip_ms in ROUND_TRIPS_MS:
            for way in ("in turn", "side by side"):
                found = [measure(server.new_database(), each, SECONDS, way, round_trip_ms) for each in WRITERS]
                cells = (
                    f"{count:2} writers {commits / seconds:5.0f} ({cpu / commits * 1000:.1f} ms)"
                    for count, (commits, seconds, cpu) in zip(WRITERS, found, strict=True)
                )
                print(f"+{round_trip_ms:2} ms a round trip, {way:12}:", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(write(*sys.argv[2:]) if sys.argv[1] == "write" else relay(*sys.argv[2:]))
    else:
        main()
