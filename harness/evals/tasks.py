"""Results by task, and what makes a task the same one in another version of its suite."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness.evals.columns import key
from harness.evals.report import Link, Report, TaskResult, repeats_of
from harness.evals.suite import Case
from harness.evals.trials import Trial
from harness.state.suite_row import LITERAL, cells_of, reading_of
from harness.statistics.rates import Cluster


class Pair(NamedTuple):
    new: TaskResult
    old: TaskResult

    @property
    def clusters(self) -> tuple[Cluster, Cluster]:
        return Cluster(self.new.successes, self.new.runs), Cluster(self.old.successes, self.old.runs)

    @property
    def change(self) -> float:
        return self.new.successes / self.new.runs - self.old.successes / self.old.runs


Pairs = dict[str, list[Pair]]  # for each variant that has something to be compared with


def task_key(case: Case, id_column: str | None) -> str:
    """Of what is asked and expected. Its id, its place and the machine's paths are left out."""
    reading, cells = reading_of(case.row), cells_of(case.row)
    apart = ("id", key(id_column or "id"), "task", reading.get("task"))
    # A check of the user's own may read any column.
    graded = {
        name: value for name, value in cells.items() if name in LITERAL or ("check" in cells and name not in apart)
    }
    parts = [case.task, case.history, graded, reading.get("grades"), reading.get("deps")]
    text = json.dumps(parts, sort_keys=True, ensure_ascii=False, default=str).replace("\\r\\n", "\\n")
    return hashlib.sha256(unicodedata.normalize("NFC", text).encode(errors="backslashreplace")).hexdigest()[:16]


def task_results(
    names: Sequence[str], keys: dict[str, str], trials: Sequence[Trial], link: Link, are_outages_meant: bool
) -> list[TaskResult]:
    """`keys` has each task's key by its id. An outage that was injected on purpose is a failure like any other."""
    groups = defaultdict(list)
    for each in trials:
        groups[each.run.variant, each.cluster].append(each)

    def result(name: str, task: str) -> TaskResult:
        own = groups[name, task]
        errors = sum(each.is_ungraded for each in own)
        graded = [each for each in own if not each.is_ungraded and (are_outages_meant or not each.is_outage)]
        counts = sum(each.success for each in graded), len(graded), len(own) - len(graded) - errors, errors
        shown = next((each for each in (*graded, *own) if not each.success), own[0]).run
        example = shown.run_id, link(shown.trace_id), shown.cause
        return TaskResult(name, task, keys[task], shown.task, *counts, *example, repeats_of(own))

    return [result(name, task) for name in names for task in keys]


def pairs_within(report: Report) -> Pairs:
    """Each variant beside the first."""
    first, *others = (each.name for each in report.variants)
    old = {each.id: each for each in report.tasks if each.variant == first and each.runs}
    pairs: Pairs = {name: [] for name in others}
    for each in report.tasks:
        if each.variant != first and each.runs and each.id in old:
            pairs[each.variant].append(Pair(each, old[each.id]))
    return pairs
