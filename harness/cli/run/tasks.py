"""`harness run` and `harness chat`"""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.analysis.find import conversation_so_far
from harness.cli.options import AsJson, Debug, Deps, Private, with_agent_options
from harness.cli.terminal import complain, reserve_stdout
from harness.errors import UsageError
from harness.files import read_at_most

if TYPE_CHECKING:
    from harness.cli.settings import Settings

LARGEST_TASK = 10_000_000  # bytes


@with_agent_options
def run(
    settings: "Settings",
    task: Annotated[str, Argument(metavar="TASK", help="What to do; - reads it from standard input.")],
    run_id: Annotated[str | None, Option(metavar="ID", help="A name for the run.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Whom the run is for.")] = None,
    tag: Annotated[list[str] | None, Option(metavar="TEXT", help="A tag to find the run by. Repeatable.")] = None,
    conversation: Annotated[str | None, Option(metavar="NAME", help="The conversation that it belongs to.")] = None,
    file: Annotated[
        list[str] | None, Option(metavar="PATH", help="An image or a PDF for the task. Repeatable.")
    ] = None,
    private: Private = False,
    deps: Deps = None,
    debug: Debug = False,
    as_json: AsJson = False,
) -> None:
    """Run a task, and record every step of it."""
    from harness.agent import router_of
    from harness.cli.agents import build_agent, load_deps
    from harness.cli.foreground import Foreground
    from harness.runtime.job import new_job
    from harness.runtime.runner import run_job

    reserve_stdout()
    agent = build_agent(settings)
    foreground = Foreground(settings, as_json, conversation_so_far(conversation) if debug else None)
    job = new_job(
        read_task(task),
        run_id=run_id,
        user=user,
        tags=tag,
        conversation=conversation,
        private=private,
        deps=load_deps(deps),
        files=file,
        launch=settings.launch(),
        **foreground.hooks,
    )
    config = router_of(agent).route(job)
    foreground.run_and_exit(config, job.run_id, run_job(config, job))


def read_task(argument: str) -> str:
    if argument != "-":
        return argument
    content = read_at_most(sys.stdin.buffer, LARGEST_TASK + 1)
    if len(content) > LARGEST_TASK:
        raise UsageError(f"The task on standard input is larger than {LARGEST_TASK:,} bytes.")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise UsageError("The task on standard input is not UTF-8 text.") from None


@with_agent_options
def chat(
    settings: "Settings",
    conversation: Annotated[str | None, Option(metavar="NAME", help="The conversation to begin or go on with.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Whom the runs are for.")] = None,
    private: Private = False,
    deps: Deps = None,
    debug: Debug = False,
) -> None:
    """Talk with an agent, one task a line. Ctrl-C stops a task, and Ctrl-D leaves."""
    from harness.agent import router_of
    from harness.cli.agents import build_agent, load_deps
    from harness.cli.foreground import Foreground, leave, start_telemetry
    from harness.runtime.job import checked_id, new_id, new_job
    from harness.runtime.runner import run_job

    reserve_stdout()
    agent, name = build_agent(settings), checked_id("conversation's name", conversation or new_id())
    telemetry, given = start_telemetry(), load_deps(deps)
    complain(f"To come back to this conversation, give --conversation {name}")
    while (task := _next_task()) is not None:
        if task.strip():
            foreground = Foreground(settings, False, conversation_so_far(name) if debug else None)
            job = new_job(
                task,
                user=user,
                conversation=name,
                private=private,
                deps=given,
                launch=settings.launch(),
                **foreground.hooks,
            )
            with suppress(KeyboardInterrupt):
                config = router_of(agent).route(job)
                foreground.print_result(foreground.attend(config, job.run_id, run_job(config, job)))
            if foreground.was_told_to_exit:
                break
    telemetry.shutdown()
    leave(0)


def _next_task() -> str | None:
    try:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        return input()
    except (EOFError, KeyboardInterrupt):
        return None
