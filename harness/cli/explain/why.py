"""`harness why`"""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.analysis.find import find_run
from harness.analysis.stored_run import StoredRun
from harness.cli.options import AllowWrites, AsJson, Deps, RunName, with_agent_options
from harness.cli.terminal import agrees, can_ask, complain, console, print_json, reserve_stdout, text
from harness.display.events import count, describe, verdict
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.analysis.explain import Explanation
    from harness.analysis.prove import Proof
    from harness.analysis.trial import Trial
    from harness.cli.settings import Settings


@with_agent_options
def why(
    settings: "Settings",
    run: RunName,
    prove: Annotated[bool, Option("--prove", help="Test each suspect with forks. This spends tokens.")] = False,
    times: Annotated[int, Option(min=1, max=1000, metavar="N", help="Forks with the change, and without.")] = 5,
    deps: Deps = None,
    allow_writes: AllowWrites = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")] = False,
    as_json: AsJson = False,
) -> None:
    """Explain why a run ended as it did, and put that to the test."""
    from harness.analysis.explain import explain

    screen, stored = console(reserve_stdout()), find_run(run).whole()
    row = stored.row
    if not row.outcome:
        raise UsageError(f"Run {row.run_id} has not ended. `harness resume` goes on with it, if its process is gone.")
    if prove and not stored.ours().went_wrong:
        raise UsageError(f"Run {row.run_id} did not fail, so there is no blame to prove.")
    known = explain(stored)
    found, lines = _as_data(stored, known), _in_words(stored, known)
    if stored.went_wrong and not (prove or stored.proof or stored.start.framework):
        command = "resume" if known.blame == "system" else "why --prove"
        agent = "" if stored.state.first_start.launch or settings.agent else " --agent FILE.py:ATTRIBUTE"
        lines.append(f"next      harness {command} {row.run_id}{agent}")
    if not as_json:
        screen.print(text("\n".join(lines)), soft_wrap=True)
    if prove:
        proof = _prove(settings, stored, times, allow_writes, yes, deps)
        found = _as_data(stored, proof.explanation) | {"proof": _proof_as_data(proof)}
        if not as_json:
            screen.print(text("\n".join(_proof_in_words(proof))), soft_wrap=True)
    if as_json:
        print_json(found, reserve_stdout())


def _as_data(stored: StoredRun, known: "Explanation") -> dict[str, Any]:
    found: dict[str, Any] = {name: getattr(stored.row, name) for name in ("run_id", "outcome", "reason")}
    found |= {"blame": known.blame, "cause": known.cause, "rule": known.rule, "suspects": list(known.suspects)}
    found |= {"evidence": known.evidence and known.evidence.seq, "step": known.evidence and known.evidence.step}
    unusual = [{"says": each.says, "evidence": each.event.seq, "step": each.event.step} for each in known.findings]
    return found | {"failed_score": stored.failed_score and stored.failed_score.check, "other_runs": unusual}


def _in_words(stored: StoredRun, known: "Explanation") -> list[str]:
    row, shown, score = stored.row, known.evidence, stored.failed_score
    lines = [f"{verdict(row.outcome, row.reason, known.blame)}: {known.cause or 'The model answered.'}"]
    lines += [f"score     {describe(score)}"] if score else []
    lines += [f"rule      {known.rule}"] if known.rule else []
    lines += [f"suspects  {', '.join(known.suspects)}"] if known.suspects else []
    lines += [f"evidence  #{shown.seq}, in step {shown.step}: {describe(shown)}"] if shown else []
    return lines + [f"unusual   {each.says}" for each in known.findings if each.says not in known.cause]


def _prove(
    settings: "Settings", stored: StoredRun, times: int, allows_writes: bool, is_agreed: bool, deps: str | None
) -> "Proof":
    from harness.analysis.prove import Proof
    from harness.cli.agents import deps_for, rebuild
    from harness.cli.foreground import start_telemetry
    from harness.runtime.sync import run_to_end

    config, launch = rebuild(stored, settings)
    other_model, given = None, deps_for(stored, deps, is_required=True)
    if "model" in settings.flags and stored.state.start.launch:
        other_model = config.model
        config, launch = rebuild(stored, settings.without_flags("model", "base_url", "context_window", "temperature"))
    proof = Proof(stored, config, other_model, times, allows_writes)
    tokens, dollars = proof.estimate()
    price = f"${dollars:.3g}" if dollars else "the price is unknown"
    complain(
        f"The proof takes up to {count(proof.forks, 'fork')}, for {count(len(proof.trials), 'suspect')}. "
        f"Cost: about {tokens:,} tokens; {price}."
    )
    if not is_agreed and can_ask() and not agrees("Go on?"):
        sys.exit(1)
    start_telemetry()
    run_to_end(proof.run(launch=launch, **given))
    return proof


def _proof_as_data(proof: "Proof") -> dict[str, Any]:
    def counts(trial: "Trial") -> dict[str, Any]:
        arms = {"control": asdict(trial.control), "changed": asdict(trial.changed)}
        return {"step": trial.remedy.step, "change": trial.remedy.words, **arms, "settled": trial is proof.proved}

    trials = [counts(each) | {"suspect": each.remedy.blame, "doubt": each.doubt} for each in proof.tried]
    return counts(proof.decisive) | {"conclusion": proof.conclusion(), "caveat": proof.caveat, "trials": trials}


def _proof_in_words(proof: "Proof") -> list[str]:
    lines: dict[str, None] = {}  # a control that trials share is told once
    for trial in proof.tried:
        arms = {f"unchanged from step {trial.remedy.step}": trial.control, f"with {trial.remedy.words}": trial.changed}
        for name, arm in arms.items():
            if arm.run_ids:
                lines[f"{arm.successes} of {arm.runs} succeeded {name}: {' '.join(arm.run_ids)}"] = None
    blame = f"blame     {proof.blame}, {'now recorded on the run' if proof.proved else 'not proved'}"
    return ["", *lines, *filter(None, [proof.caveat]), proof.conclusion(), blame]
