"""How often blame names the party at fault, on runs with one injected cause: `python -m benchmarks.blame`.

The model is simulated. `benchmarks/scenarios/__init__.py` says how to write a domain.
"""

import argparse
import asyncio
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from benchmarks.scenarios import Scenario, Setup
from harness import Agent, Variant
from harness.agent import router_of
from harness.analysis.prove import prove
from harness.analysis.stored_run import StoredRun
from harness.display.events import describe
from harness.display.tree import Branch, nest
from harness_telemetry.journal import connect

DOMAINS = ("bank", "devops", "museum", "clinic", "college", "lettings", "library", "energy", "freight", "insurance")
DOMAINS += ("telecom", "pharmacy", "council")
HELD_OUT = ("marina", "school", "catering", "rail")
PARTIES = ("model", "tool", "harness", "system")
AT_ONCE = 8  # so that waits overlap

# The policy that the scenarios were written for. Under `default`, some of their causes no longer fail a run.
POLICY = {"retry_seconds": 0.001, "result_cap": "scaled", "reflect": "on_trouble"}
POLICY |= dict.fromkeys(("stop_runaways", "read_text_calls", "second_look", "refuse_copies"), False)

RECORD, PROOF, PROOF_WITH_MODEL = "From the record", "With --prove", "With --prove and a sound model"


class Unsound(Exception):
    """The scenario does not show what it claims to."""


@dataclass
class Finding:
    scenario: Scenario
    run: StoredRun
    blames: dict[str, str] = field(default_factory=dict)  # by the way in which each was reached

    def grade(self, way: str) -> str:
        blame = self.blames[way]
        return "right" if blame == self.scenario.party else "wrong" if blame in PARTIES else "unknown"


async def play(setup: Setup, journal: Path, should_succeed: bool, what: str) -> tuple[Agent, StoredRun]:
    """Nothing that is recorded names the scenario."""
    agent = Agent(
        setup.model(),
        instructions=setup.instructions,
        tools=setup.tools,
        checks=setup.checks,
        variant=Variant(**POLICY | dict(setup.knobs)),
        journal=journal,
    )
    result = await agent.run(setup.task, case=setup.row and {"id": "1", "task": setup.task, **setup.row})
    if (result.outcome == "success") != should_succeed:
        raise Unsound(f"{what} ended as {result.outcome} ({result.reason}), with {result.output!r}")
    opened = connect(str(journal))
    return agent, StoredRun(opened, opened.get(result.run_id))


async def examine(scenario: Scenario, folder: Path, proves: bool = False) -> Finding:
    healthy, cause, decoy = scenario.healthy, scenario.cause, scenario.decoy
    folder = Path(tempfile.mkdtemp(dir=folder))

    async def fail(journal: str) -> tuple[Setup, Agent, StoredRun]:
        """Each has a journal of its own with one good run, so that no proof learns from another's forks."""
        await play(healthy, folder / journal, True, "the healthy run")
        faulty = cause(decoy(healthy) if decoy else healthy)
        return faulty, *await play(faulty, folder / journal, False, "the faulty run")

    if decoy:
        await play(decoy(healthy), folder / "apart.db", True, "the run with the decoy alone")
        await play(cause(healthy), folder / "apart.db", False, "the run with the cause alone")
    *_, run = await fail("record.db")
    finding = Finding(scenario, run, {RECORD: run.row.blame})
    for way in (PROOF, PROOF_WITH_MODEL) if proves else ():
        faulty, agent, run = await fail(f"proof{len(finding.blames)}.db")
        sound = None
        if way == PROOF_WITH_MODEL:  # on the same provider, and under the same limits
            sound = replace(faulty, policy=healthy.policy, habits=healthy.habits).model()
            sound.name = "scripted-other"
        proof = await prove(run, router_of(agent).first, other_model=sound, times=5, allows_writes=False)
        finding.blames[way] = str(proof.blame)
    return finding


async def examine_all(scenarios: list[Scenario], folder: Path, proves: bool = False) -> list[Finding]:
    slots, faults = asyncio.Semaphore(AT_ONCE), []

    async def one(scenario: Scenario) -> Finding | None:
        async with slots:
            try:
                return await examine(scenario, folder, proves)
            except Unsound as fault:
                return faults.append(f"{scenario.name}: {fault}")

    findings = await asyncio.gather(*map(one, scenarios))
    if faults:
        raise Unsound("\n".join(faults))
    return findings


def report(findings: list[Finding], way: str) -> str:
    """From the record, the table holds the faults that the record shows. A proof is held to all."""
    shown = [each for each in findings if each.scenario.is_shown]
    groups = {
        "Shown by the record": shown,
        "Of those, with a decoy": [each for each in shown if each.scenario.decoy],
        "Not shown": [each for each in findings if not each.scenario.is_shown],
        "All": findings,
    }
    lines = [f"## {way} (simulated model)", ""]
    for name, group in groups.items():
        grades = Counter(each.grade(way) for each in group)
        if group:
            shares = (
                f"{grades[each]} {each} ({grades[each] / len(group):.0%})" for each in ("right", "wrong", "unknown")
            )
            lines.append(f"- {name}, {len(group)}: {', '.join(shares)}")
    tabled, which = (shown, "shown") if way == RECORD else (findings, "all")
    cells = Counter((e.scenario.party, e.blames[way] if e.blames[way] in PARTIES else "unknown") for e in tabled)
    columns = (*PARTIES, "unknown")
    lines += ["", f"| At fault ({which}) | {' | '.join(f'Blamed: {each}' for each in columns)} |", "|---" * 6 + "|"]
    lines += [f"| {party} | {' | '.join(str(cells[party, each]) for each in columns)} |" for party in PARTIES]
    lines.append("")
    for each in findings:
        if (grade := each.grade(way)) != "right":
            scenario = each.scenario
            truth = (
                scenario.party + ("" if scenario.is_shown else ", not shown") + (", decoy" if scenario.decoy else "")
            )
            said = f"{'' if way == RECORD else 'Before the proof: '}{each.run.row.cause}"
            lines.append(f"- {grade}: {scenario.name} ({truth}) got {each.blames[way]}. {said}")
    return "\n".join(lines).rstrip() + "\n"


def tree(branches: list[Branch], depth: int = 1) -> list[str]:
    lines = []
    for branch in branches:
        event, indent = branch.event, "  " * depth
        lines.append(f"{indent}#{event.seq} {describe(event)}")
        for message in getattr(event, "messages", ()):
            said = " ".join([*message.text.split(), *(f"{each.name} {each.arguments}" for each in message.calls)])
            lines.append(f"{indent}   {message.role}: {said[:200]}")
        lines += tree(branch.children, depth + 1)
    return lines


def load(domains: list[str]) -> list[Scenario]:
    modules = {name: import_module(f"benchmarks.scenarios.{name}") for name in domains}
    return [replace(each, name=f"{name}/{each.name}") for name in modules for each in modules[name].SCENARIOS]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domains", nargs="+", metavar="NAME", choices=(*DOMAINS, *HELD_OUT), help="only these")
    parser.add_argument("--held-out", action="store_true", help="run the held-out domains too")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="scenarios, as NAME or DOMAIN/NAME")
    parser.add_argument("--verbose", action="store_true", help="print each faulty run's tree")
    parser.add_argument("--prove", action="store_true", help="also test each blame with forks")
    parser.add_argument("--sound-only", action="store_true", help="check the scenarios, and print no score")
    given = parser.parse_args(arguments)
    domains = given.domains or [*DOMAINS, *(HELD_OUT if given.held_out else ())]
    if set(HELD_OUT) & set(domains) and not given.held_out:
        parser.error("a held-out domain runs only with --held-out")
    scenarios = load(domains)
    if given.only:
        scenarios = [each for each in scenarios if {each.name, each.name.partition("/")[2]} & set(given.only)]
    if not scenarios:
        parser.error("no scenario has that name")
    with tempfile.TemporaryDirectory() as folder:
        try:
            findings = asyncio.run(examine_all(scenarios, Path(folder), given.prove))
        except Unsound as faults:
            sys.exit(f"These scenarios are unsound:\n{faults}")
        for each in findings if given.verbose else ():
            print(each.scenario.name, *tree(nest(each.run.events)), "", sep="\n")
        print(f"{len(findings)} sound scenarios, of {', '.join(domains)}.\n")
        for way in () if given.sound_only else findings[0].blames:
            print(report(findings, way))


if __name__ == "__main__":
    main()
