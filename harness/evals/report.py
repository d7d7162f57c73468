"""The findings of a comparison, as plain data. Its fields are the keys of `--json`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, quantiles

from harness.evals.trials import Trial
from harness.statistics import differences
from harness.statistics.differences import Difference
from harness.statistics.rates import LEVEL, Cluster, Interval, Rate, pass_every_time

Link = Callable[[str], str]


@dataclass(frozen=True)
class Summary:
    """Steps, tokens, trims and retries are means for a run."""

    name: str
    fingerprints: list[str]
    runs: int
    successes: int
    errors: int  # runs whose grader failed, which count nowhere else
    refused: int  # by a guard or a hook, which count nowhere else either
    success_rate: float | None  # if any run has a grade
    interval: Interval
    pass_k: float | None
    steps: float
    tokens: float
    cached_share: float | None
    cost_per_success: float | None
    median_seconds: float
    p95_seconds: float
    trims: float
    retries: float
    outages: int
    failures_by_blame: dict[str, int]
    scored: int
    scores_passed: int
    cost: float | None = None  # of the graded runs, if all have a price


@dataclass
class Comparison:
    variant: str
    baseline: str
    difference: float
    interval: Interval
    p_value: float
    verdict: str
    tasks: int
    tasks_needed: int | None
    words: str
    without_outages: "Comparison | None" = None


@dataclass(frozen=True)
class Repeat:
    """One run of a task, as it stood when the report was made."""

    run_id: str
    trace_id: str
    outcome: str
    blame: str


@dataclass(frozen=True)
class Side:
    """How one variant did on a task, with a run that shows it."""

    successes: int
    runs: int
    run_id: str
    trace: str
    cause: str
    repeats: list[Repeat] = field(default_factory=list)  # those without a grade too


@dataclass(frozen=True)
class Flip:
    task: str
    variant: str
    baseline: str
    change: float
    under_variant: Side
    under_baseline: Side


@dataclass(frozen=True)
class TaskResult:
    """How one variant did on a task. A later comparison can take these as its baseline."""

    variant: str
    id: str
    key: str  # a digest of what is asked and expected
    task: str  # its beginning
    successes: int
    runs: int  # without the next two
    outages: int
    errors: int
    run_id: str  # one that failed, if any did
    trace: str
    cause: str
    repeats: list[Repeat] = field(default_factory=list)  # an older report has none


@dataclass(frozen=True)
class Finding:
    """What one condition of a gate came to."""

    name: str
    verdict: str  # passed, failed or could_not_run
    words: str


@dataclass
class Report:
    title: str
    paired: bool
    repeats: int
    variants: list[Summary]
    comparisons: list[Comparison]
    flipped: list[Flip]
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tasks: list[TaskResult] = field(default_factory=list)
    gate: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what the gate's verdict does not cover


def build_report(title: str, names: Sequence[str], trials: Sequence[Trial], repeats: int, link: Link) -> Report:
    """The first name is the baseline. With `repeats` of 0 the trials are live traffic, and unpaired."""
    errors = Counter(each.run.variant for each in trials if each.is_ungraded)
    refusals = Counter(each.run.variant for each in trials if each.run.outcome == "refused")
    rated = [each for each in trials if not (each.is_ungraded or each.run.outcome == "refused")]
    by_variant = {name: [each for each in rated if each.run.variant == name] for name in names}
    comparisons = _compare(by_variant, bool(repeats))
    if any(each.is_outage for each in trials):
        spared = {name: [each for each in own if not each.is_outage] for name, own in by_variant.items()}
        without = {each.variant: each for each in _compare(spared, bool(repeats))}
        for each in comparisons:
            each.without_outages = without.get(each.variant)
    summaries = [_summary(name, own, repeats, errors[name], refusals[name]) for name, own in by_variant.items()]
    old = by_variant[names[0]]
    flips = [flip for name in names[1:] if repeats for flip in _flips(by_variant[name], old, trials, link)]
    changed = [each.name for each in summaries if len(each.fingerprints) > 1]
    notes = [f"{name} changed its values, instructions, model or tools in that time." for name in changed]
    return Report(title, bool(repeats), repeats, summaries, comparisons, flips, notes=notes)


def repeats_of(trials: Iterable[Trial]) -> list[Repeat]:
    return [Repeat(each.run.run_id, each.run.trace_id, each.run.outcome, each.run.blame) for each in trials]


def _grouped(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for each in trials:
        groups[each.cluster].append(each)
    return groups


def _clusters(trials: Iterable[Trial]) -> list[Cluster]:
    return [Cluster(sum(each.success for each in group), len(group)) for group in _grouped(trials).values()]


def _share(trials: Iterable[Trial]) -> float:
    return fmean(each.success for each in trials)


def _mean(figures: Iterable[float]) -> float:
    return fmean(list(figures) or [0])


def _median_and_p95(figures: list[float]) -> tuple[float, float]:
    cuts = quantiles(figures, n=20, method="inclusive") if len(figures) > 1 else figures * 19
    return cuts[9], cuts[18]


def _fingerprints(trials: list[Trial]) -> list[str]:
    """One that only begins another is no change: an older release hashed the variant alone, and some runs have none."""
    found = sorted({each.run.fingerprint for each in trials} - {""})
    return [each for each, following in pairwise([*found, ""]) if not following.startswith(each)]


def _summary(name: str, trials: list[Trial], repeats: int, errors: int, refused: int) -> Summary:
    clusters, successes = _clusters(trials), sum(each.success for each in trials)
    rate = Rate.of(clusters) if trials else None
    read = sum(each.input_tokens for each in trials if each.cached_tokens is not None)
    costs = [each.run.cost for each in trials if each.run.tokens or each.run.cost]
    is_priced = costs and None not in costs
    median, p95 = _median_and_p95([each.seconds for each in trials] or [0.0])
    return Summary(
        name=name,
        fingerprints=_fingerprints(trials),
        runs=len(trials),
        successes=successes,
        errors=errors,
        refused=refused,
        success_rate=rate.share if rate else None,
        interval=rate.interval if rate else (0, 1),
        pass_k=pass_every_time(clusters, repeats) if repeats else None,
        steps=_mean(each.run.steps for each in trials),
        tokens=_mean(each.run.tokens for each in trials),
        cached_share=sum(each.cached_tokens or 0 for each in trials) / read if read else None,
        cost_per_success=sum(filter(None, costs)) / successes if is_priced and successes else None,
        median_seconds=median,
        p95_seconds=p95,
        trims=_mean(each.trims for each in trials),
        retries=_mean(each.retries for each in trials),
        outages=sum(each.is_outage for each in trials),
        failures_by_blame=dict(Counter(each.run.blame for each in trials if not each.success).most_common()),
        scored=sum(bool(each.scores) for each in trials),
        scores_passed=sum(all(each.scores.values()) for each in trials if each.scores),
        cost=sum(filter(None, costs)) if is_priced else None,
    )


def _compare(by_variant: dict[str, list[Trial]], is_paired: bool) -> list[Comparison]:
    (baseline, old), *others = by_variant.items()
    found = {name: difference for name, new in others if (difference := _difference(new, old, is_paired))}
    return comparisons_of(found, baseline, is_paired)


def comparisons_of(found: dict[str, Difference], baseline: str, is_paired: bool = True) -> list[Comparison]:
    comparisons = []
    corrected = differences.holm([each.p_value for each in found.values()])
    for (name, each), p_value in zip(found.items(), corrected, strict=True):
        verdict = differences.verdict(each.interval, p_value)
        needed = each.size_needed(len(found)) if verdict == "inconclusive" else None
        words = _words(name, baseline, each, p_value, verdict)
        if needed:
            size = points(max(abs(each.value), differences.SMALLEST_OF_INTEREST)).lstrip("+")
            unit = "tasks" if is_paired else "runs of each"
            words += f" About {needed:,} {unit} would settle a difference of {size} points."
        figures = each.value, each.interval, p_value
        comparisons.append(Comparison(name, baseline, *figures, verdict, each.size, needed, words))
    return comparisons


def _difference(new: list[Trial], old: list[Trial], is_paired: bool) -> Difference | None:
    if not is_paired:
        return differences.unpaired(_clusters(new), _clusters(old)) if new and old else None
    before = _grouped(old)
    shared = [(after, before[task]) for task, after in _grouped(new).items() if task in before]
    pairs = [(_clusters(after)[0], _clusters(earlier)[0]) for after, earlier in shared]
    return differences.paired_runs(pairs) if pairs else None


def points(fraction: float) -> str:
    return f"{round(fraction * 100, 1) + 0:+g}"


def _words(name: str, baseline: str, found: Difference, p_value: float, verdict: str) -> str:
    p = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3g}"
    figures = f"{points(found.value)} points (95%: {points(found.interval[0])} to {points(found.interval[1])}; {p})"
    if verdict == "inconclusive":
        why = " The interval still includes zero, so the p-value alone does not decide." * (p_value < LEVEL)
        return f"{name} against {baseline} is inconclusive: {figures}.{why}"
    return f"{name} is {verdict} than {baseline}: {figures}."


def _flips(new: list[Trial], old: list[Trial], everything: Sequence[Trial], link: Link) -> list[Flip]:
    by_task = _grouped(everything)

    def side(trials: list[Trial], is_winner: bool) -> Side:
        shown = next(each.run for each in trials if each.success == is_winner)
        repeats = repeats_of(each for each in by_task[trials[0].cluster] if each.run.variant == shown.variant)
        counts = sum(each.success for each in trials), len(trials)
        return Side(*counts, shown.run_id, link(shown.trace_id), shown.cause, repeats)

    before, flips = _grouped(old), []
    for task, after in _grouped(new).items():
        if task in before and (change := _share(after) - _share(before[task])):
            names = after[0].run.variant, before[task][0].run.variant
            flips.append(Flip(task, *names, change, side(after, change > 0), side(before[task], change < 0)))
    return sorted(flips, key=lambda each: (each.change, each.task))
