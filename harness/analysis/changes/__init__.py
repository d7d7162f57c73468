"""Finds where an agent's success fell, in the order of its runs, and what changed there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import compress

from harness.analysis.changes.calls import changed_calls
from harness.analysis.changes.contrast import SLACK, Contrast, Lead, members
from harness.analysis.changes.ranking import rank
from harness.analysis.changes.report import Changes, Examples, Side
from harness.analysis.changes.sample import Sampled, read_sample
from harness.analysis.changes.setups import changed_setups
from harness.analysis.changes.traffic import changed_traffic
from harness.errors import UsageError
from harness.statistics.onset import FEWEST, Fall, find_fall
from harness_telemetry.journal import Journal, RunFilter, history
from harness_telemetry.journal.history import Rated

FEW_RUNS = 100


def find_changes(journal: Journal, matching: RunFilter) -> Changes:
    """Of the live runs that match. Raises UsageError if they are of several agents."""
    agents = [matching.agent] if matching.agent else history.rated_agents(journal, matching)
    if len(agents) > 1:
        raise UsageError(f"Those runs are of several agents. Choose one with --name: {', '.join(agents)}.")
    matching = replace(matching, agent=agents[0]) if agents else matching
    if not (rows := history.rated_runs(journal, matching)):
        return Changes(matching.agent, _without_runs(journal, matching))
    scores = history.latest_scores(journal, [row.run_id for row in rows if row.succeeded])
    failed, notes = _failed(rows, scores), []
    while (fall := find_fall(failed)) and (name := _new_score(rows, fall, scores)):
        note = _more_scoring(rows[fall.start : fall.end], fall.onset - fall.start, name, scores.pop(name))
        notes.append(f"{note} So it is left out of the rates.")
        failed = _failed(rows, scores)
    if not fall:
        says = _without_fall(_side(failed)) + " That leaves out scoring that has just begun or grown." * bool(notes)
        return Changes(matching.agent, says, before=_side(failed), notes=notes)

    rows, failed, onset, end = rows[fall.start :], failed[fall.start :], fall.onset - fall.start, fall.end - fall.start
    contrast = Contrast(read_sample(journal, rows[:end], onset), failed[:end], onset)
    leads, ruled_out = changed_setups(contrast)
    leads = rank(
        [*leads, *changed_calls(contrast), *changed_traffic(contrast, rows[:end], failed[:end])], contrast.failed
    )
    if leads and (begins := leads[0].begins) and contrast.gain_at(begins) >= -SLACK:
        onset = begins  # a cause dates the fall better than the outcomes can
    before, after = _side(failed[:onset]), _side(failed[onset:end])
    recovered = _side(failed[end:]) if failed[end:] else None
    says = f"Success fell from {_rate(before)} to {_rate(after)}."
    hit = Counter(row.user for row in compress(rows[onset:], failed[onset:]) if row.user)
    return Changes(
        matching.agent,
        f"{says} Since then it has been {_rate(recovered)}." if recovered else says,
        True,
        before,
        after,
        recovered,
        _just_before(rows[onset]),
        fall.p_value,
        [lead.suspect for lead in leads],
        list(dict.fromkeys(ruled_out)),
        [user for user, _ in hit.most_common()],
        _examples(contrast, onset, leads[0] if leads else None),
        notes + _notes(rows[:end], onset, scores, fall.start),
        _just_before(rows[end]) if recovered else None,
    )


def _just_before(run: Rated) -> str:
    """A microsecond early, since `--since` and `--until` read a time through a float."""
    return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=run.started // 1000 - 1)).isoformat()


def _failed(rows: Sequence[Rated], scores: dict[str, dict[str, bool]]) -> list[bool]:
    wrong = {run_id for of_name in scores.values() for run_id, passed in of_name.items() if not passed}
    return [not row.succeeded or row.run_id in wrong for row in rows]


def _new_score(rows: Sequence[Rated], fall: Fall, scores: dict[str, dict[str, bool]]) -> str | None:
    """One that is given more since the onset, and shows no fall among the answers that it was given to."""
    rows = rows[fall.start : fall.end]
    for name, passed in scores.items():
        given = [not passed[row.run_id] for row in rows if row.run_id in passed]
        if _more_scoring(rows, fall.onset - fall.start, name, passed) and not find_fall(given):
            return name
    return None


def _without_runs(journal: Journal, matching: RunFilter) -> str:
    if not matching.agent:
        return "No live run finished in that time."
    others = history.rated_agents(journal, replace(matching, agent=None))
    hint = f" These agents have some: {', '.join(others[:20])}." if others else ""
    return f"The agent {matching.agent} has no finished live run in that time.{hint}"


def _without_fall(side: Side) -> str:
    if side.runs < 2 * FEWEST:
        return f"There are too few runs to tell whether success fell: it is {_rate(side)}."
    caveat = " With so few runs, only a large fall would show." if side.runs < FEW_RUNS else ""
    return f"There is no fall in success beyond chance: it is {_rate(side)}.{caveat}"


def _side(failed: Sequence[bool]) -> Side:
    return Side(len(failed), len(failed) - sum(failed))


def _rate(side: Side) -> str:
    return f"{side.successes / side.runs:.0%} ({side.successes:,} of {side.runs:,})"


def _examples(contrast: Contrast, onset: int, lead: Lead | None) -> Examples:
    """A success from before and a failure from after. Best are two that differ in the first suspect, on one task."""
    marked = lead.runs & lead.known if lead else contrast.after

    def choose(runs: int, is_after: bool, preferred: int) -> list[Sampled]:
        """The nearest to the onset come first."""
        for among in (runs & preferred, runs):
            found = [run for index in members(among) if ((run := contrast.sample[index]).place >= onset) == is_after]
            if readable := [run for run in found if not run.row.forgotten]:
                return readable if is_after else readable[::-1]
        return []

    goods, bads = choose(contrast.all & ~contrast.failed, False, ~marked), choose(contrast.failed, True, marked)
    by_task = {run.task: run for run in reversed(goods)}
    if bad := next((run for run in bads if run.task in by_task), None):
        return Examples(by_task[bad.task].row.run_id, bad.row.run_id, same_task=True)
    return Examples(goods[0].row.run_id if goods else None, bads[0].row.run_id if bads else None)


def _notes(rows: Sequence[Rated], onset: int, scores: dict[str, dict[str, bool]], skipped: int) -> list[str]:
    notes = []
    if skipped:
        notes.append(f"The first {skipped:,} runs are left out: they end with an earlier bad stretch. Try --until.")
    if forgotten := sum(row.forgotten for row in rows):
        notes.append(
            f"{forgotten:,} of these runs were forgotten. They count in the rates, but their users, tags, "
            "instructions, tools and results cannot be compared."
        )
    return notes + [note for name, passed in scores.items() if (note := _more_scoring(rows, onset, name, passed))]


def _more_scoring(rows: Sequence[Rated], onset: int, name: str, passed: dict[str, bool]) -> str:
    sides = ([row.run_id in passed for row in side if row.succeeded] for side in (rows[:onset], rows[onset:]))
    was, now = (sum(side) / (len(side) or 1) for side in sides)
    if now <= 1.5 * was + 0.1 or all(passed.values()):
        return ""
    return (
        f"The score {name} was given to {now:.0%} of answers after the onset, and {was:.0%} before. "
        "More scoring finds more failures, even if the answers are no worse."
    )
