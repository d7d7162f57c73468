"""`harness why`"""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.analysis.find import find_run
from harness.analysis.stored_run import StoredRun
from harness.cli.options import AllowWrites, AsJson, RunName, with_agent_options
from harness.cli.terminal import agrees, can_ask, complain, console, print_json, reserve_stdout, text
from harness.display.events import count, describe, verdict
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.cli.settings import Settings


@with_agent_options
def why(
    settings: "Settings",
    run: RunName,
    prove: Annotated[bool, Option("--prove", help="Test the blame with forks. This spends tokens.")] = False,
    times: Annotated[int, Option(min=1, max=1000, metavar="N", help="Forks with the change, and without.")] = 5,
    allow_writes: AllowWrites = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")] = False,
    as_json: AsJson = False,
) -> None:
    """Explain why a run ended as it did, and put that to the test."""

    screen, stored = console(reserve_stdout()), find_run(run).whole()
    row = stored.row
    if not row.outcome:
        raise UsageError(f"Run {row.run_id} has not ended. `harness resume` goes on with it, if its process is gone.")
    ending, shown = stored.termination, stored.evidence
    found: dict[str, Any] = {name: getattr(row, name) for name in ("run_id", "outcome", "reason", "blame", "cause")}
    found |= {"rule": ending.rule, "evidence": shown and shown.seq, "step": shown and shown.step}
    lines = [f"{verdict(row.outcome, row.reason, row.blame)}: {row.cause or 'The model answered.'}"]
    lines += [f"rule      {ending.rule}"] if ending.rule else []
    lines += [f"evidence  #{shown.seq}, in step {shown.step}: {describe(shown)}"] if shown else []
    has_failed = row.outcome in ("partial", "failure")
    if prove and not has_failed:
        raise UsageError(f"Run {row.run_id} did not fail, so there is no blame to prove.")
    if has_failed and not prove:
        lines.append(f"next      harness {'resume' if row.blame == 'system' else 'why --prove'} {row.run_id}")
    if not as_json:
        screen.print(text("\n".join(lines)), soft_wrap=True)
    if prove:
        found["proof"], lines = _prove(settings, stored, times, allow_writes, yes)
        if not as_json:
            screen.print(text("\n".join(lines)), soft_wrap=True)
    if as_json:
        print_json(found, reserve_stdout())


def _prove(
    settings: "Settings", stored: StoredRun, times: int, allows_writes: bool, is_agreed: bool
) -> tuple[dict[str, Any], list[str]]:
    from harness.analysis.prove import Proof, remedy_for
    from harness.cli.agents import rebuild
    from harness.cli.foreground import start_telemetry
    from harness.runtime.sync import run_to_end

    config, launch = rebuild(stored, settings)
    other_model = None
    if "model" in settings.flags and stored.state.start.launch:
        other_model = config.model
        config, launch = rebuild(stored, settings.without_flags("model", "base_url", "context_window", "temperature"))
    remedy = remedy_for(stored, config, other_model)
    proof = Proof(stored, config, remedy, times)
    tokens, dollars = proof.estimate()
    price = f"${dollars:.3g}" if dollars else "the price is unknown"
    complain(
        f"The proof takes {count(proof.forks, 'fork')} at step {remedy.step}. Cost: about {tokens:,} tokens; {price}."
    )
    if not is_agreed and can_ask() and not agrees("Go on?"):
        sys.exit(1)
    start_telemetry()
    run_to_end(proof.run(allows_writes, launch=launch))
    arms = {"unchanged": proof.control} | ({f"with {remedy.words}": proof.changed} if remedy.words else {})
    lines = [f"{arm.successes} of {arm.runs} succeeded {name}: {' '.join(arm.run_ids)}" for name, arm in arms.items()]
    found = {"step": remedy.step, "change": remedy.words, "control": asdict(proof.control)}
    found |= {"changed": asdict(proof.changed), "settled": proof.is_settled(), "conclusion": proof.conclusion()}
    return found, ["", *lines, proof.conclusion()]
