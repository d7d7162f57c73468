"""Tasks a second and journal bytes a step on PostgreSQL and Temporal, and how soon a dead worker is replaced.

The model is scripted, and answers at once. Every server runs on this machine. Run it as `python -m benchmarks.fleet`.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from benchmarks.overhead import task
from benchmarks.overhead.driver import ROOT, base_url, settings
from harness import Agent, Model, tool
from harness.fleet import TaskQueue
from harness_telemetry import journal
from support.fleet import PostgresServer, temporal_server

TASKS, STEPS, WORKERS = 500, 5, 2


def __getattr__(name: str) -> Agent:
    """The workers' agent. Its tool is a write, so each step waits for a commit."""
    if name != "agent":
        raise AttributeError(name)
    return Agent(Model(task.MODEL, base_url=os.environ["BENCHMARK_MODEL_URL"]), tools=[tool(task.lookup)])


def start_worker(stack: ExitStack, address: str, queue: str, model_url: str) -> "subprocess.Popen[bytes]":
    command = ["-m", "harness", "worker", "--agent", "benchmarks.fleet:agent", "--concurrency", "50", "--queue", queue]
    environment = os.environ | {"BENCHMARK_MODEL_URL": model_url, "HARNESS_TEMPORAL": address}
    worker = stack.enter_context(subprocess.Popen([sys.executable, *command], cwd=ROOT, env=environment))
    stack.callback(worker.kill)
    return worker


async def work_through(queue: TaskQueue, count: int) -> None:
    room = asyncio.Semaphore(100)

    async def one(number: int) -> None:
        async with room:
            result = await queue.result(await queue.submit(task.prompt(number, STEPS)))
        assert result.output == task.answer(number, STEPS), result

    await asyncio.gather(*map(one, range(count)))


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


async def measure(stack: ExitStack, address: str, url: str) -> None:
    runs = journal.connect(journal.locate())
    assert runs
    size = "SELECT pg_total_relation_size('runs') + pg_total_relation_size('events')"
    queue = await TaskQueue.connect(address, "quick")
    workers = [psutil.Process(start_worker(stack, address, "quick", base_url(url)).pid) for _ in range(WORKERS)]
    temporal = [each for each in psutil.Process().children() if each.name() == "temporal"]
    await work_through(queue, 100)
    before = runs.database.query(size)[0][0], cpu_seconds(workers), cpu_seconds(temporal), time.perf_counter()
    await work_through(queue, TASKS)
    after = runs.database.query(size)[0][0], cpu_seconds(workers), cpu_seconds(temporal), time.perf_counter()
    grown, of_workers, of_temporal, seconds = (now - then for then, now in zip(before, after, strict=True))
    print(f"{TASKS / seconds:.1f} tasks/s: {TASKS} tasks of {STEPS} writes, {WORKERS} workers, {os.cpu_count()} cores")
    print(f"CPU a task: workers {of_workers / TASKS * 1000:.0f} ms, Temporal {of_temporal / TASKS * 1000:.0f} ms")
    print(f"Journal, with its indexes: {grown / TASKS:,.0f} bytes a task, {grown / TASKS / (STEPS + 1):,.0f} a step")

    queue, doomed = TaskQueue(queue.client, "slow"), start_worker(stack, address, "slow", base_url(url, 1000))
    ids = [await queue.submit(task.prompt(number, STEPS)) for number in range(10)]
    while not all(map(runs.has_begun, ids)):
        await asyncio.sleep(0.1)
    start_worker(stack, address, "slow", base_url(url, 1000))
    doomed.kill()
    killed = time.time_ns()
    await asyncio.gather(*map(queue.result, ids))
    taken = [each.started for run_id in ids for each in runs.events(run_id) if getattr(each, "cause", "") == "takeover"]
    print(f"{len(taken)} runs of a killed worker were all taken over within {(max(taken) - killed) / 1e9:.1f} s")


def main() -> None:
    with ExitStack() as stack:
        command = [sys.executable, "-m", "benchmarks.overhead.server"]
        server = stack.enter_context(subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert server.stdout
        url, database = server.stdout.readline().decode().strip(), stack.enter_context(PostgresServer()).new_database()
        home = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ |= settings(url) | {"HARNESS_JOURNAL": database, "HARNESS_HOME": home}
        asyncio.run(measure(stack, stack.enter_context(temporal_server()), url))


if __name__ == "__main__":
    main()
