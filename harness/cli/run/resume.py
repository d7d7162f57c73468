"""`harness resume`, `harness approve` and `harness deny`"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from harness.analysis.find import find_run
from harness.cli.options import AsJson, Debug, Deps, RunName, with_agent_options
from harness.cli.run.queue import Temporal
from harness.cli.terminal import complain, print_json, reserve_stdout

if TYPE_CHECKING:
    from harness.cli.settings import Settings

OneCall = Annotated[int | None, Option(metavar="N", help="Only this call, of several.")]


@with_agent_options
def approve(
    settings: "Settings",
    run: RunName,
    call: OneCall = None,
    deps: Deps = None,
    temporal: Temporal = None,
    as_json: AsJson = False,
) -> None:
    """Allow the calls that a paused run is waiting for, and go on with it."""
    _decide_and_go_on(settings, run, (True, "", call), deps, temporal, as_json)


@with_agent_options
def deny(
    settings: "Settings",
    run: RunName,
    reason: Annotated[str, Option(metavar="TEXT", help="What the model is told.")] = "",
    call: OneCall = None,
    deps: Deps = None,
    temporal: Temporal = None,
    as_json: AsJson = False,
) -> None:
    """Refuse the calls that a paused run is waiting for, and go on with it."""
    _decide_and_go_on(settings, run, (False, reason, call), deps, temporal, as_json)


def _decide_and_go_on(
    settings: "Settings",
    name: str,
    decision: tuple[bool, str, int | None],
    deps: str | None,
    temporal: str | None,
    as_json: bool,
) -> None:
    from harness.cli.agents import deps_for, rebuild
    from harness.cli.foreground import Foreground, start_telemetry
    from harness.runtime.approve import decide
    from harness.runtime.deps import typed
    from harness.runtime.resume import resume
    from harness.runtime.sync import run_to_end
    from harness_telemetry.sinks import Sinks

    out, stored = reserve_stdout(), find_run(name).ours()
    run_id = stored.row.run_id

    def record_decision() -> None:
        start_telemetry()
        for each in decide(Sinks(), stored.journal, stored.row, *decision):
            complain(f"{'Approved' if decision[0] else 'Denied'}: {each.tool} {each.arguments}")

    async def hand_back() -> None:
        from harness.fleet import TaskQueue

        queue, given = await TaskQueue.connect(temporal), deps_for(stored, deps)
        record_decision()
        await queue.resume(run_id, **given)

    if stored.row.queued:
        run_to_end(hand_back())
        print_json({"run_id": run_id}, out) if as_json else complain(f"Run {run_id} is in the queue again.")
        return
    config, launch = rebuild(stored, settings)
    # A decision is made only once, so it must not be spent on a call that is bound to crash.
    given = deps_for(stored, deps, is_required=decision[0] and bool(config.deps_type))
    given = {name: typed(each, config.deps_type) for name, each in given.items()}
    record_decision()
    foreground = Foreground(settings, as_json)
    foreground.run_and_exit(config, run_id, resume(config, run_id, launch=launch, **given, **foreground.hooks))


@with_agent_options
def resume(
    settings: "Settings", run: RunName, deps: Deps = None, debug: Debug = False, as_json: AsJson = False
) -> None:
    """Go on with a run from its last event. No flag needs to be repeated."""
    from harness.cli.agents import deps_for, rebuild
    from harness.cli.foreground import Foreground
    from harness.runtime.resume import resume, stored_result

    reserve_stdout()
    stored = find_run(run).ours()
    row, foreground = stored.row, Foreground(settings, as_json, stored.inherited + stored.events if debug else None)
    if row.outcome == "success":
        foreground.report(stored_result(None, stored.journal, row))
    config, launch = rebuild(stored, settings)
    given = deps_for(stored, deps) | foreground.hooks
    foreground.run_and_exit(config, row.run_id, resume(config, row.run_id, launch=launch, **given))
