"""`harness fork`"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.analysis.find import find_run
from harness.cli.options import AllowWrites, AsJson, Debug, Deps, RunName, with_agent_options
from harness.cli.terminal import agrees, can_ask, complain, reserve_stdout

if TYPE_CHECKING:
    from harness.cli.settings import Settings


@with_agent_options
def fork(
    settings: "Settings",
    run: RunName,
    step: Annotated[int, Option(metavar="N", help="The first step that runs anew.")],
    task: Annotated[str | None, Option(metavar="TEXT", help="Replaces the task.")] = None,
    result: Annotated[str | None, Option(metavar="TEXT", help="Replaces the last tool result before it.")] = None,
    message: Annotated[list[str] | None, Option(metavar="ID=TEXT", help="Replaces a message. Repeatable.")] = None,
    edit: Annotated[bool, Option("--edit", help="Edit the prompt and the messages in $EDITOR.")] = False,
    deps: Deps = None,
    allow_writes: AllowWrites = False,
    run_id: Annotated[str | None, Option(metavar="ID", help="A name for the fork.")] = None,
    debug: Debug = False,
    as_json: AsJson = False,
) -> None:
    """Branch a run before one of its steps, with edits, and run on live. The original is untouched."""
    from dataclasses import replace

    from harness.analysis.fork import Point, fork
    from harness.analysis.writes import WriteGuard, writes_after
    from harness.cli.agents import deps_for, rebuild
    from harness.cli.explain.edits import from_flags, in_editor
    from harness.cli.foreground import Foreground
    from harness.runtime.job import checked_id, new_id
    from harness.state import State

    reserve_stdout()
    stored, run_id = find_run(run).ours(), checked_id("run id", run_id or new_id())
    point = Point.before_step(stored, step)
    config, launch = rebuild(stored, settings)
    edits = from_flags(point.editable(), task, result, message or [])
    start = stored.start
    keeps_own = start.own_instructions and settings.instructions in (None, (start.launch or {}).get("instructions"))
    if edit:
        shown = start.instructions if keeps_own else config.instructions
        instructions, edits = in_editor(shown, point.editable(), edits)
        if instructions != shown:
            keeps_own, config = False, config.under(config.variant.replace(instructions=None))
            config, launch = (
                replace(config, instructions=instructions, instructions_of=None),
                launch | {"instructions": instructions},
            )
    holder = State.of(point.before).holder
    if holder not in ("", config.name) and settings.flags.keys() & {"instructions", "model", "tools"}:
        complain(f"Warning: {holder} has the task at that step, and flags change only {config.name}.")
    if done := writes_after(point):
        complain(f"Warning: this fork may repeat a write: {', '.join(dict.fromkeys(tool for tool, _ in done))}.")
        if not (allow_writes or (can_ask() and agrees("Let those writes run again?"))):
            complain("A write with the same arguments gets its recorded result. --allow-writes runs it again.")
            config = WriteGuard(done, allows_new=True).around(config)
    foreground = Foreground(settings, as_json, point.before if debug else None)
    hooks: dict[str, Any] = foreground.hooks | deps_for(stored, deps) | ({} if keeps_own else {"history": ()})
    foreground.run_and_exit(config, run_id, fork(config, point, run_id, edits, launch=launch, **hooks))
