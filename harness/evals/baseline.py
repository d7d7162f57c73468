"""A saved report, as the other side of today's comparison."""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from harness.errors import UsageError
from harness.evals.report import Flip, Repeat, Report, Side, TaskResult, comparisons_of
from harness.evals.tasks import Pair, Pairs
from harness.files import read_at_most
from harness.statistics import differences

LARGEST = 200_000_000  # bytes
MOST_REPEATS = 1000
NAME = "the baseline"
_SAVE = "Save one with `harness compare SUITE --json > FILE`."


class Baseline:
    def __init__(self, path: Path, names: Sequence[str], keys: dict[str, str]) -> None:
        """Refuses before anything is spent. `keys` has the key of each of today's tasks, by its id."""
        self._path, self._size = path, len(keys)
        self._saved: dict[str, list[TaskResult]] = defaultdict(list)
        for each in _read(path):
            self._saved[each.variant].append(each)
        self._chosen = {name: name if name in self._saved else next(iter(self._saved)) for name in names}
        self._partners = {name: _partners(keys, self._saved[saved]) for name, saved in self._chosen.items()}
        if not all(self._partners.values()):
            raise UsageError(
                f"No task of this suite pairs with a graded one in {path}: "
                f"a task pairs only while its words and what it expects are unchanged. {_SAVE}"
            )

    def compare(self, report: Report) -> Pairs:
        """Puts its own comparisons and flips in the report. Neither counts a run that an outage ended."""
        pairs: Pairs = {name: [] for name in self._partners}
        for each in report.tasks:
            if each.runs and (old := self._partners[each.variant].get(each.id)):
                pairs[each.variant].append(Pair(each, replace(old, variant=NAME)))
        found = {name: differences.paired_runs([each.clusters for each in own]) for name, own in pairs.items() if own}
        report.comparisons = comparisons_of(found, NAME)
        flips = (_flip(each) for own in pairs.values() for each in own if each.change)
        report.flipped = sorted(flips, key=lambda each: (each.variant, each.change, each.task))
        for name, saved in self._chosen.items():
            known = len(self._partners[name])
            note = f"The baseline for {name} is {saved} in {self._path.name}"
            note += f": {len(pairs[name]):,} of {self._size:,} tasks were compared with it."
            if new := self._size - known:
                note += f" It has no result for {new:,}, as when a task is new or edited."
            if unused := len(self._saved[saved]) - known:
                note += f" Of its own tasks, {unused:,} went unused."
            report.notes.append(note)
        return pairs


def _partners(keys: dict[str, str], saved: list[TaskResult]) -> dict[str, TaskResult]:
    """The key decides. An id only chooses among copies of one task."""
    graded = [each for each in saved if each.runs]
    found = {each.id: each for each in graded if keys.get(each.id) == each.key}
    spare: dict[str, deque[TaskResult]] = defaultdict(deque)
    for each in graded:
        if found.get(each.id) is not each:
            spare[each.key].append(each)
    return found | {task: spare[key].popleft() for task, key in keys.items() if task not in found and spare[key]}


def _flip(pair: Pair) -> Flip:
    return Flip(pair.new.id, pair.new.variant, NAME, pair.change, _side(pair.new), _side(pair.old))


def _side(task: TaskResult) -> Side:
    """An older report names one run of each task, which failed if any did."""
    outcome = "failure" if task.successes < task.runs else "" if task.outages or task.errors else "success"
    repeats = task.repeats or [Repeat(task.run_id, task.trace.rpartition("/")[2], outcome, "")]
    return Side(task.successes, task.runs, task.run_id, task.trace, task.cause, repeats)


def _read(path: Path) -> list[TaskResult]:
    try:
        with path.open("rb") as file:
            data = read_at_most(file, LARGEST + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. {_SAVE}") from None
    if len(data) > LARGEST:
        raise UsageError(f"{path} is larger than {LARGEST:,} bytes.")
    try:
        saved = json.loads(data)  # given bytes, it tells UTF-8 from UTF-16, with or without a byte order mark
    except (ValueError, RecursionError):
        raise UsageError(f"{path} is {'not JSON' if data.strip() else 'empty'}, so it is no report. {_SAVE}") from None
    if not (isinstance(saved, dict) and "variants" in saved):
        raise UsageError(f"{path} is not a comparison's report. {_SAVE}")
    if not saved.get("tasks"):
        origin = "of live traffic" if saved.get("paired") is False else "from an earlier version"
        raise UsageError(f"{path} is a report {origin}, which has no result for each task to pair with. {_SAVE}")
    try:
        tasks = msgspec.convert(saved["tasks"], list[TaskResult])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"The tasks in {path} are damaged: {error}. {_SAVE}") from None
    if not all(0 <= each.successes <= each.runs <= MOST_REPEATS for each in tasks):
        raise UsageError(f"The tasks in {path} are damaged: their counts are impossible. {_SAVE}")
    return tasks
