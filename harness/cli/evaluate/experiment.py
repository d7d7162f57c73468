"""From the flags of `harness compare` to its report."""

import sys
from dataclasses import dataclass
from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress

from harness.agent import router_of
from harness.analysis.find import required_journal
from harness.cli.agents import build_agent
from harness.cli.evaluate.arms import arms_of_agents, code_of, left_out, serving, twins
from harness.cli.foreground import leave, start_telemetry
from harness.cli.judges import judge_model
from harness.cli.settings import Settings
from harness.cli.terminal import complain, console
from harness.display.events import count
from harness.display.judging import spending
from harness.display.report import Sources
from harness.errors import UsageError
from harness.evals.ablation import ablations
from harness.evals.baseline import Baseline
from harness.evals.columns import Columns
from harness.evals.experiment import Arm, Experiment
from harness.evals.faults import read_faults
from harness.evals.gate import judge_suite
from harness.evals.judging import spent_on_judging
from harness.evals.past import keep, sent_before
from harness.evals.report import Report, build_report
from harness.evals.suite import read_suite
from harness.evals.tasks import pairs_within, task_key, task_results
from harness.evals.traffic import traffic_report
from harness.evals.trials import Trial
from harness.importing import search_folder
from harness.runtime.sync import run_to_end
from harness.variant import Variant
from harness_telemetry.journal import Journal, JournalError
from harness_telemetry.otlp.delivery import Delivery

INTERRUPTED = 130


@dataclass(frozen=True)
class Plan:
    variants: list[str]
    repeats: int
    concurrency: int
    ablate: bool
    faults: Path | None
    name: str
    retries_outages: bool
    agents: list[str]  # if there are several
    baseline: Path | None
    floor: float | None
    fails_if_worse: bool

    @property
    def is_gated(self) -> bool:
        return self.fails_if_worse or self.floor is not None


def on_suite(settings: Settings, suite: Path, plan: Plan, columns: Columns) -> tuple[Report, list[Trial], Sources]:
    search_folder(Path.cwd())
    search_folder(suite.resolve().parent)
    # Before the suite loads its checks, since an edit to those calls for new grades and not for new runs.
    arms = _arms(settings, plan)
    (cases, notes), faults = read_suite(suite, columns), read_faults(plan.faults) if plan.faults else None
    keys = {each.id: task_key(each, columns.id) for each in cases}
    names, agent = [each.variant.name for each in arms], arms[0].agent
    saved = Baseline(plan.baseline, names, keys) if plan.baseline else None
    judge = judge_model(settings, agent.model)
    are_outages_meant = bool(faults and any(each.kind == "provider_error" for each in faults.fault))
    retries_outages = plan.retries_outages or (plan.is_gated and not are_outages_meant)
    experiment = Experiment(arms, cases, plan.repeats, faults, plan.name, retries_outages, judge)
    trials, sent = _run(experiment, plan.concurrency)

    models = ", ".join(
        dict.fromkeys(router_of(each.agent.replace(variant=each.variant)).first.model.name for each in arms)
    )
    title = f"{suite.name}: {count(len(cases), 'task')}, {count(plan.repeats, 'run')} of each, on {models}"
    report = build_report(title, names, trials, plan.repeats, settings.trace_link)
    report.tasks = task_results(names, keys, trials, settings.trace_link, are_outages_meant)
    pairs = saved.compare(report) if saved else pairs_within(report)
    # A first side that the user chose is spared the floor, since the change may be meant to mend it.
    floored = list(pairs) if pairs and (plan.variants or plan.agents or plan.ablate) else names
    report.gate = judge_suite(report, pairs, plan.floor, floored, plan.fails_if_worse)
    report.warnings = left_out(arms) if report.gate else []
    quoting = [*notes, *experiment.grader_errors()]
    notes += twins(arms) if plan.agents else []
    report.faults = list(map(str, faults.fault)) if faults else []
    report.notes += notes
    unchecked = {each.cluster for each in trials if each.only_answered}
    if ungraded := sum(not each.graders and each.id in unchecked for each in cases):
        report.notes.append(
            f"For {count(ungraded, 'task')} without a check, success only means that the model answered."
        )
    if errors := sum(each.errors for each in report.variants):
        report.notes.append(
            f"{count(errors, 'run')} could not be graded. The same command grades them again, without running them."
        )
        report.notes += experiment.grader_errors()
    journal = experiment.journal
    if (spent := spent_on_judging(journal, [each.run.run_id for each in trials])).model_calls:
        report.notes.append(spending(spent))
    if experiment.reused:
        (report.warnings if report.gate else report.notes).append(
            f"{count(experiment.reused, 'finished run')} reused, of {experiment.size:,}. They show no later change "
            "outside the agent's files, as in a variable or a database. To run afresh, give --experiment a new name."
        )
    if outages := sum(each.outages for each in report.variants):
        report.notes.append(f"Outages ended {count(outages, 'run')}; --retry-outages runs those again.")
    if paused := sum(each.run.outcome == "paused" for each in trials):
        report.notes.append(f"{count(paused, 'run')} paused for approval, which is no success.")
    if agent.model.provider == "scripted":
        report.notes.append("The model is scripted, so these figures are no evidence about real models.")
    return report, trials, _kept(settings, journal, report, trials, sent, quoting)


def _kept(
    settings: Settings, journal: Journal, report: Report, trials: list[Trial], sent: set[str], quoting: list[str]
) -> Sources:
    """Keeps the comparison for the viewer. A journal that will not take it must not cost the report."""
    page = ""
    try:
        if unknown := [each.run for each in trials if each.run.trace_id not in sent]:
            sent |= sent_before(journal, {run.trace_id for run in unknown}, min(run.started for run in unknown))
        page = f"{settings.viewer_url}/comparisons/{keep(journal, report, trials, sent, quoting)}"
    except JournalError as error:
        complain(f"The viewer will not list this comparison. {error}")
    return Sources(journal, settings.viewer_url, page, {each: settings.trace_link(each) for each in sent})


def on_traffic(
    settings: Settings, since: str, variants: list[str], by_score: bool, score: str = ""
) -> tuple[Report, list[Trial], Sources]:
    names = [Variant.load(each).name if each.lower().endswith(".toml") else each for each in variants]
    name = build_agent(settings).name if settings.agent else settings.name
    journal = required_journal()
    report, trials = traffic_report(journal, name, since, names, by_score, score, settings.trace_link)
    return report, trials, Sources(journal, settings.viewer_url)


def _arms(settings: Settings, plan: Plan) -> list[Arm]:
    if plan.agents:
        return arms_of_agents(settings, plan.agents, plan.variants, bool(plan.baseline))
    agent = build_agent(settings)
    launch, code = settings.launch(), code_of(agent, settings)
    own = [agent.variant] if plan.ablate else serving(agent)
    return [Arm(agent, each, launch, code) for each in _variants(plan, own, settings.max_steps)]


def _variants(plan: Plan, own: list[Variant], max_steps: int | None) -> list[Variant]:
    given = [Variant.load(each) for each in plan.variants] or own
    given = [each.replace(max_steps=max_steps or each.max_steps) for each in given]
    named: dict[str, Variant] = {}
    for place, each in enumerate(given + (ablations(given[0]) if plan.ablate else []), 1):
        if each.name in named and named[each.name] != each:
            raise UsageError(f"Two different variants are named {each.name}. Set another name in one of the files.")
        each = each.replace(name=f"{each.name[:90]}.{place}") if each.name in named else each
        named[each.name] = each
    if plan.ablate and len(named) < 2:
        raise UsageError(f"{given[0].name} has no mechanism to switch off.")
    return list(named.values())


def _run(experiment: Experiment, concurrency: int) -> tuple[list[Trial], set[str]]:
    """Also the traces that were sent."""
    telemetry, screen = start_telemetry(), console(sys.stderr)
    delivery = Delivery(telemetry)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    try:
        with Progress(*columns, console=screen, transient=True, disable=not sys.stderr.isatty()) as progress:
            bar = progress.add_task("runs", total=experiment.size, completed=experiment.reused)
            trials = run_to_end(experiment.run(concurrency, lambda: progress.advance(bar)))
    except (KeyboardInterrupt, SystemExit):
        complain(f"Stopped after {experiment.finished:,} of {experiment.size:,} runs. The same command goes on.")
        leave(INTERRUPTED)
    finally:
        telemetry.shutdown()
    return trials, delivery.sent()
