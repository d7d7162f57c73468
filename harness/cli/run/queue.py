"""`harness submit`, `harness cancel` and `harness worker`"""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harness.cli import suite_options as flags
from harness.cli.options import AsJson, Deps, Private, with_agent_options
from harness.cli.run.tasks import read_task
from harness.cli.terminal import complain, plain, print_json, print_table
from harness.display.events import verdict
from harness.errors import UsageError
from harness_telemetry.redaction import sentence

if TYPE_CHECKING:
    from harness.cli.settings import Settings
    from harness.evals.columns import Columns
    from harness.result import Result
    from harness.runtime.job import Job

SUBMITTED_AT_ONCE = 20
SUITE_ENDINGS = (".jsonl", ".csv", ".json", ".yaml", ".yml")

Temporal = Annotated[
    str | None, Option(envvar="HARNESS_TEMPORAL", metavar="HOST:PORT", help="Default: localhost:7233.")
]
Queue = Annotated[str, Option(envvar="HARNESS_QUEUE", metavar="NAME", help="Each agent needs a queue of its own.")]


def submit(
    task: Annotated[str | None, Argument(metavar="[TASK]", help="What to do; - reads standard input.")] = None,
    suite: Annotated[Path | None, Option(metavar="FILE", help="Queue every task of a suite.")] = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="It runs once. For a suite, the ids' prefix.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Whom the run is for.")] = None,
    tag: Annotated[list[str] | None, Option(metavar="TEXT", help="A tag to find the run by. Repeatable.")] = None,
    conversation: Annotated[str | None, Option(metavar="NAME", help="The conversation that it belongs to.")] = None,
    private: Private = False,
    deps: Deps = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the result, and print that.")] = False,
    temporal: Temporal = None,
    queue: Queue = "harness",
    task_column: flags.TaskColumn = None,
    answer_column: flags.AnswerColumn = None,
    calls_column: flags.CallsColumn = None,
    judge_column: flags.JudgeColumn = None,
    id_column: flags.IdColumn = None,
    ignore_column: flags.IgnoreColumn = None,
    as_json: AsJson = False,
) -> None:
    """Queue a task for `harness worker`, and print its run id."""
    import asyncio

    from harness.cli.agents import load_deps
    from harness.cli.foreground import start_telemetry
    from harness.evals.columns import Columns
    from harness.fleet.queue import TaskQueue, order_of
    from harness.runtime.sync import run_to_end

    if task and not suite and task.lower().endswith(SUITE_ENDINGS) and len(task) < 200 and Path(task).is_file():
        suite, task = Path(task), None
    columns = Columns(task_column, answer_column, calls_column, judge_column, id_column, tuple(ignore_column or ()))
    if suite and conversation:
        raise UsageError("A suite's tasks run side by side, so they cannot be turns of one conversation.")
    more = {"conversation": conversation, "private": private, "deps": load_deps(deps)}
    orders = list(map(order_of, _jobs(task, suite, columns, run_id, user, tag or [], **more)))

    async def send() -> "list[Result]":
        tasks = await TaskQueue.connect(temporal, queue)
        start_telemetry()
        for start in range(0, len(orders), SUBMITTED_AT_ONCE):
            await asyncio.gather(*map(tasks.start, orders[start : start + SUBMITTED_AT_ONCE]))
        if wait and not suite:
            complain(f"Queued as run {orders[0].run_id}. Ctrl-C stops the wait, and not the run.")
        return [await tasks.result(each.run_id) for each in orders] if wait else []

    results = run_to_end(send())
    if as_json:
        listed = [each.as_dict() for each in results] or [{"run_id": each.run_id} for each in orders]
        print_json(listed if suite else listed[0])
    elif wait:
        _print_results(results, bool(suite))
    else:
        print(*(each.run_id for each in orders), sep="\n")
    sys.exit(0 if all(each.outcome == "success" for each in results) else 1)


def _jobs(
    task: str | None,
    suite: Path | None,
    columns: "Columns",
    run_id: str | None,
    user: str | None,
    tags: list[str],
    **more: Any,
) -> "list[Job]":
    from harness.evals.suite import read_suite
    from harness.runtime.job import new_job

    if suite and task is None:
        cases, notes = read_suite(suite, columns)
        complain(" ".join(notes))
        deps = more.get("deps")
        return [
            each.job(
                run_id=run_id and f"{run_id}-{each.id}",
                user=user,
                tags=[*tags, f"task={each.id}"],
                deps=deps,
            )
            for each in cases
        ]
    if suite or task is None:
        raise UsageError("Give a task or --suite, but not both.")
    return [new_job(read_task(task), run_id=run_id, user=user, tags=tags, **more)]


def _print_results(results: "list[Result]", is_suite: bool) -> None:
    if is_suite:
        rows = [[each.run_id, each.outcome, sentence(str(each.output) or each.cause, 80)] for each in results]
        print_table(("RUN", "OUTCOME", "ANSWER"), rows)
        return
    (result,) = results
    print(plain(str(result.output)))
    complain(f"{verdict(result.outcome, result.reason, result.blame)} {result.cause}")


def cancel(run_id: Annotated[str, Argument(metavar="RUN", help="Its whole id.")], temporal: Temporal = None) -> None:
    """Cancel a queued run, whether it is waiting or under way."""
    from harness.fleet import TaskQueue
    from harness.runtime.sync import run_to_end

    async def send() -> None:
        await (await TaskQueue.connect(temporal)).cancel(run_id)

    run_to_end(send())


@with_agent_options
def worker(
    settings: "Settings",
    concurrency: Annotated[int, Option(min=1, max=10_000, metavar="N", help="Runs at once.")] = 10,
    drain: Annotated[float, Option(min=0, max=86_400, metavar="SECONDS", help="Time to finish after SIGTERM.")] = 60,
    outage_retries: Annotated[int, Option(min=0, max=100, metavar="N", help="Resumptions after outages.")] = 5,
    temporal: Temporal = None,
    queue: Queue = "harness",
) -> None:
    """Work on queued tasks until SIGTERM or Ctrl-C."""
    import asyncio

    from harness.cli.agents import build_agent
    from harness.cli.foreground import leave, start_telemetry
    from harness.fleet.queue import TaskQueue
    from harness.fleet.worker import work_until
    from harness.runtime.sync import run_to_end

    agent, telemetry = build_agent(settings), start_telemetry()

    async def work() -> None:
        tasks, stop = await TaskQueue.connect(temporal, queue), asyncio.Event()
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):  # not the loop's own way to set handlers, which Windows lacks
            signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
        complain(f"The agent {agent.name} is working the queue {queue}, {concurrency} at once.")
        await work_until(stop, tasks, agent, concurrency, drain, outage_retries)

    run_to_end(work())
    telemetry.shutdown()
    leave(0)
