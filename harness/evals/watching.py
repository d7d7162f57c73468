"""The verdicts on live traffic, which hold however often the report is made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise

from harness.evals.report import Comparison, Report, points
from harness.evals.trials import Trial
from harness.runtime.evidence import name_in
from harness.statistics.differences import SMALLEST_OF_INTEREST
from harness.statistics.sequential import LEVEL, Draw, SequentialTest
from harness_telemetry.events import Started
from harness_telemetry.journal import Journal, canaries

LOOKS = 6  # each after twice the runs of the one before
BLOCK = 100  # runs in a row, whose mix stands for shares that were not recorded

Shares = dict[str, dict[str, float]]  # by run, then by variant


@dataclass(frozen=True)
class Look:
    at: str
    runs: int
    difference: float
    interval: tuple[float, float]


@dataclass
class LiveComparison(Comparison):
    history: list[Look] = field(default_factory=list)


def judge_live(report: Report, trials: Sequence[Trial], journal: Journal) -> None:
    """Puts these verdicts in place of the report's, which suit one look, and notes what was withdrawn."""
    trials = sorted(trials, key=lambda each: each.run.started)
    shares: Shares = {}
    for run_id, start in journal.facts_of([each.run.run_id for each in trials], [Started.KIND]):
        if isinstance(start, Started) and start.shares:
            shares.setdefault(run_id, {name_in(key): share for key, share in start.shares.items()})
    spared, count = [each for each in trials if not each.is_outage], len(report.comparisons)
    for place, old in enumerate(report.comparisons):
        report.comparisons[place] = new = _compare(old, trials, shares, count)
        new.without_outages = old.without_outages and _compare(old.without_outages, spared, shares, count)
        if _are_apart([each for each in trials if each.run.variant in (old.variant, old.baseline)]):
            new.words += " They never ran side by side, so anything else that changed between them counts too."
    report.notes.append("These verdicts and their intervals hold however often you look.")
    for each in canaries.withdrawals(journal, trials[0].run.agent):
        if any(each.variant == summary.name for summary in report.variants):
            first = trials[0].run.started
            past = f" This report counts only later runs, from {_time(first)} on." if each.event.ended < first else ""
            report.notes.append(f"At {_time(each.event.ended)}, {each.event.note}{past}")


def _compare(old: Comparison, trials: Sequence[Trial], shares: Shares, comparisons: int) -> LiveComparison:
    name, baseline, level = old.variant, old.baseline, LEVEL / 2 / comparisons
    pair = [each for each in trials if each.run.variant in (name, baseline)]
    drawn = [
        (each, Draw(each.run.variant == name, share)) for each, share in _with_shares(pair, name, baseline, shares)
    ]
    drawn = [(each, draw) for each, draw in drawn if 0 < draw.share < 1]
    test, history, looks = SequentialTest(), [], {len(drawn) >> halvings for halvings in range(LOOKS)}
    at = 0
    for runs, (trial, draw) in enumerate(drawn, 1):
        test.add(draw, trial.success, trial.run.conversation, trial.run.run_id)
        at = max(at, trial.run.started)
        if runs in looks:
            history.append(Look(_time(at), runs, test.difference, test.interval(level)))
    (low, high), p_value = test.interval(level), min(test.p_value * comparisons, 1)
    value = test.difference if all(test.sizes) else old.difference
    verdict = "inconclusive" if low <= 0 <= high else "better" if low > 0 else "worse"
    p = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3g}"
    figures = f"{points(value)} points (95%: {points(low)} to {points(high)}; {p})"
    words, needed = f"{name} is {verdict} than {baseline}: {figures}.", None
    if verdict == "inconclusive":
        needed = 2 * (old.tasks_needed or old.tasks)  # the price of looking at will is about twice the runs
        size = points(max(abs(old.difference), SMALLEST_OF_INTEREST)).lstrip("+")
        words = f"{name} against {baseline} is inconclusive: {figures}."
        words += f" About {needed:,} runs of each would settle a difference of {size} points."
    if 0 < len(drawn) < len(pair):  # else the difference would seem to contradict the two rates
        words += f" That counts only the {len(drawn):,} of their {len(pair):,} runs from when both had a share."
    return LiveComparison(
        name, baseline, value, (low, high), p_value, verdict, old.tasks, needed, words, history=history
    )


def _with_shares(pair: list[Trial], name: str, baseline: str, shares: Shares) -> list[tuple[Trial, float]]:
    """Each trial with the chance that it had of going to the variant."""
    if _are_apart(pair):  # dealt together evenly, as if they had been a split
        sides = [[each for each in pair if each.run.variant == side] for side in (name, baseline)]
        dealt = sorted(((n + 0.5) / len(side), k, n) for k, side in enumerate(sides) for n in range(len(side)))
        return [(sides[k][n], len(sides[0]) / len(pair)) for _, k, n in dealt]
    odds = {each.run.run_id: shares.get(each.run.run_id, {}) for each in pair}
    recorded = {run: its[name] / (its[name] + its[baseline]) for run, its in odds.items() if {name, baseline} <= {*its}}
    if recorded:
        return [(each, recorded.get(each.run.run_id, 0)) for each in pair]
    # Split by hand, or by a release that recorded no shares. A conversation keeps the share of its first block.
    firsts = list({each.cluster: each for each in reversed(pair)}.values())
    firsts.sort(key=lambda each: each.run.started)
    guessed: dict[str, float] = {}
    blocks = max(len(firsts) // BLOCK, 1)
    for number in range(blocks):
        block = firsts[number * len(firsts) // blocks : (number + 1) * len(firsts) // blocks]
        share = Counter(each.run.variant for each in block)[name] / len(block)
        guessed |= dict.fromkeys((each.cluster for each in block), share)
    return [(each, guessed[each.cluster]) for each in pair]


def _are_apart(pair: list[Trial]) -> bool:
    """Whether all of one variant's runs came before the other's. One run alone is first or last by chance."""
    names = [each.run.variant for each in pair]
    return sum(a != b for a, b in pairwise(names)) == 1 and min(Counter(names).values()) > 1


def _time(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat(timespec="seconds")
