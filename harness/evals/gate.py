"""Whether a change may go in. A run that an outage or a failing grader ended is evidence for neither answer."""

from collections.abc import Sequence

from harness.evals.report import Finding, Report, TaskResult
from harness.evals.tasks import Pair, Pairs
from harness.statistics import differences
from harness.statistics.rates import LEVEL, Cluster

PASSED, FAILED, COULD_NOT_RUN = "passed", "failed", "could_not_run"
LOSSES_PER_GAIN = 4

_NOTHING_TO_COMPARE = "--fail-if-worse cannot say: it needs two variants, two agents or --baseline."


def overall(findings: Sequence[Finding]) -> str:
    verdicts = {each.verdict for each in findings}
    return next((each for each in (FAILED, COULD_NOT_RUN) if each in verdicts), PASSED)


def conclusion(findings: Sequence[Finding]) -> str:
    return f"The gate {overall(findings).replace('_', ' ')}."


def judge_suite(
    report: Report, pairs: Pairs, floor: float | None, floored: Sequence[str], fails_if_worse: bool
) -> list[Finding]:
    """`floored` names the variants that must reach the floor."""
    findings = []
    if floor is not None:
        for name in floored:
            findings.append(_floor(name, [each for each in report.tasks if each.variant == name], floor))
    if fails_if_worse and not pairs:
        findings.append(Finding("not worse", COULD_NOT_RUN, _NOTHING_TO_COMPARE))
    elif fails_if_worse:
        worse = shown_worse({name: [each.clusters for each in own] for name, own in pairs.items() if own})
        missing, unsure = _missing(report.tasks), {c.variant for c in report.comparisons if c.verdict == "inconclusive"}
        findings += [_not_worse(name, own, name in worse, name in unsure, missing) for name, own in pairs.items()]
    return findings


def judge_traffic(report: Report) -> list[Finding]:
    findings = []
    for each in report.comparisons:
        has_outages = any(side.outages for side in report.variants if side.name in (each.variant, each.baseline))
        spared = each.without_outages if has_outages else each
        if each.verdict != "worse":
            verdict, words = PASSED, each.words
        elif spared and spared.verdict == "worse":
            verdict, words = FAILED, spared.words
        else:
            verdict, words = COULD_NOT_RUN, f"--fail-if-worse cannot say: outages may be why {each.variant} fell."
        findings.append(Finding(f"{each.variant} is not worse", verdict, words))
    if len(report.variants) < 2 or any(each.errors for each in report.variants):
        words = "--fail-if-worse cannot say: it needs two variants, and a grade for every run."
        findings.append(Finding("not worse", COULD_NOT_RUN, words))
    return findings


def shown_worse(sides: dict[str, list[tuple[Cluster, Cluster]]]) -> set[str]:
    """Two tests, each of which wrongs an equal agent at most half as often as LEVEL allows.

    The report's own counts tasks, so it cannot see a few tasks that broke in every repeat. The second counts runs. It
    would also condemn a change that trades some tasks for others, so it holds only where little was won.
    """
    found = [differences.paired_runs(each) for each in sides.values()]
    over_tasks = differences.holm([each.p_value for each in found])
    over_runs = differences.holm([differences.fall_p_value(each) for each in sides.values()])
    worse = set()
    for (name, pairs), difference, p_tasks, p_runs in zip(sides.items(), found, over_tasks, over_runs, strict=True):
        changes = [new.successes / new.runs - old.successes / old.runs for new, old in pairs]
        won, lost = sum(each for each in changes if each > 0), -sum(each for each in changes if each < 0)
        is_broken = p_runs < LEVEL / 2 and lost >= LOSSES_PER_GAIN * won
        if is_broken or differences.verdict(difference.interval, p_tasks) == "worse":
            worse.add(name)
    return worse


def _floor(name: str, tasks: list[TaskResult], floor: float) -> Finding:
    successes, runs = sum(each.successes for each in tasks), sum(each.runs for each in tasks)
    lacking = sum(each.outages + each.errors for each in tasks)
    title, figures = f"{name} reaches {floor * 100:g}%", f"{name} succeeded in {successes:,} of {runs:,} runs"
    if (successes + lacking) / (runs + lacking) < floor:  # even had every missing run succeeded
        return Finding(title, FAILED, f"{figures}, which is under the floor of {floor * 100:g}%.")
    if lacking:
        return Finding(title, COULD_NOT_RUN, f"--fail-under cannot say: {_missing(tasks)}")
    return Finding(title, PASSED, f"{figures}, which meets the floor of {floor * 100:g}%.")


def _not_worse(name: str, pairs: list[Pair], is_worse: bool, is_inconclusive: bool, missing: str) -> Finding:
    title = f"{name} is not worse"
    if not pairs or (missing and not is_worse):
        return Finding(title, COULD_NOT_RUN, f"--fail-if-worse cannot say: {missing}")
    new, old = (
        f"{sum(each.successes for each in side):,} of {sum(each.runs for each in side):,}"
        for side in zip(*pairs, strict=True)
    )
    figures = f"On these very tasks, {name} succeeded in {new} runs and {pairs[0].old.variant} in {old}"
    if is_worse:
        why = " That fails the gate, though it is inconclusive whether other tasks would suffer too." * is_inconclusive
        return Finding(title, FAILED, f"{figures}: worse, by more than chance explains.{why}")
    if sum(each.change for each in pairs) < -1e-9:
        return Finding(title, PASSED, f"{figures}: too little to tell from chance. More --repeats or tasks may tell.")
    return Finding(title, PASSED, f"{figures}.")


def _missing(tasks: list[TaskResult]) -> str:
    outages, errors = sum(each.outages for each in tasks), sum(each.errors for each in tasks)
    if not (outages or errors):
        return ""
    causes = [each.cause for each in tasks if (each.outages or each.errors) and each.successes == each.runs]
    counts = f"outages ended {outages:,}, and a grader failed on {errors:,}"
    return " ".join([f"it needs a grade for every run, but {counts}. The same command tries those again.", *causes[:1]])
