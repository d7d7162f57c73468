"""Recorded live traffic as the trials of a comparison."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.find import parse_time
from harness.errors import UsageError
from harness.evals.report import Link, Report, build_report
from harness.evals.scores import score_name
from harness.evals.trials import Trial, trials_of
from harness.evals.watching import judge_live
from harness.runtime.evidence import name_in
from harness_telemetry.events import Started
from harness_telemetry.journal import Journal, RunFilter, canaries
from harness_telemetry.vocabulary import Outcome

_RATED = (Outcome.SUCCESS, Outcome.PARTIAL, Outcome.FAILURE)


def traffic_report(
    journal: Journal, agent: str | None, since: str, names: Sequence[str], by_score: bool, score: str, link: Link
) -> tuple[Report, list[Trial]]:
    """What both `harness compare --since` and the viewer say."""
    matching = RunFilter(agent=agent, since=parse_time("--since", since))
    names, trials = recorded_trials(journal, matching, names, by_score, score)
    title = f"{trials[0].run.agent}: {len(trials):,} live runs since {since}"
    report = build_report(title, names, trials, 0, link)
    judge_live(report, trials, journal)
    if by_score:
        report.notes.append("Scores decide success.")
    elif any(each.only_answered for each in trials):
        report.notes.append("Without a check, success only means that the model answered.")
    report.notes.append("The runs are unpaired, which is fair only if traffic was split at random.")
    scores = sorted({name for each in trials for name in each.scores})
    if by_score and len(scores) > 1:
        report.notes.append(f"A run must pass each that it has of {', '.join(scores[:20])}. --by-score NAME picks one.")
    elif score:
        report.notes.append(f"Only the score {scores[0]} counts.")
    return report, trials


def recorded_trials(
    journal: Journal, matching: RunFilter, names: Sequence[str], by_score: bool, score: str = ""
) -> tuple[list[str], list[Trial]]:
    """The variants' names, baseline first, and their trials. Unless named, the baseline is the one with most runs."""
    runs = [each for each in journal.runs(replace(matching, origin="live")) if each.outcome in _RATED]
    runs = [each for each in runs if not names or each.variant in names]
    if len(agents := sorted({each.agent for each in runs})) > 1:
        raise UsageError(f"Those runs are of several agents. Choose one with --name: {', '.join(agents)}.")
    trials = trials_of(journal, [(each.conversation or each.run_id, each) for each in runs])
    if score:
        if (score := score_name(score)) not in (known := sorted({name for each in trials for name in each.scores})):
            others = f" They have: {', '.join(known[:20])}." if known else ""
            raise UsageError(f"No live run in that time has a score named {score}.{others}")
        trials = [replace(each, scores={score: each.scores[score]}) for each in trials if score in each.scores]
    if by_score:
        trials = [replace(each, success=all(each.scores.values())) for each in trials if each.scores]
    trials = _since_fresh_trial(journal, trials)
    counts = Counter(each.run.variant for each in trials)
    what = "scored" if by_score else "finished"
    if missing := [name for name in names if name not in counts]:
        raise UsageError(f"The variant {missing[0]} has no {what} live runs in that time.")
    if len(counts) < 2:
        found = f"only {next(iter(counts))} has" if counts else "none has"
        raise UsageError(f"A comparison needs two variants, and {found} {what} live runs in that time.")
    return list(dict.fromkeys(names)) or sorted(counts, key=lambda name: (-counts[name], name)), trials


def _since_fresh_trial(journal: Journal, trials: list[Trial]) -> list[Trial]:
    """A variant that was withdrawn and then edited must not answer for the runs that had it withdrawn.

    Every variant loses its runs from before the edited one had a share, since the test needs both sides of each draw.
    """
    for each in reversed(canaries.withdrawals(journal, trials[0].run.agent) if trials else []):
        later = [trial for trial in trials if trial.run.started > each.event.ended]
        versions = {trial.run.fingerprint for trial in later if trial.run.variant == each.variant}
        if any(not version.startswith(each.event.fingerprint) for version in versions):
            begun = _first_offered(journal, later, each.variant, each.event.fingerprint)
            return [trial for trial in later if trial.run.started >= begun]
    return trials


def _first_offered(journal: Journal, trials: list[Trial], variant: str, withdrawn: str) -> int:
    """When the first run began that a split could have given to another version of the variant, or else 0."""
    offered = {
        run_id
        for run_id, start in journal.facts_of([each.run.run_id for each in trials], [Started.KIND])
        if isinstance(start, Started)
        and any(name_in(key) == variant and key != f"{variant}@{withdrawn}" for key in start.shares or ())
    }
    return min((each.run.started for each in trials if each.run.run_id in offered), default=0)
