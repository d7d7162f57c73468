"""Which column of a row is its task, and which grade it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from harness.errors import UsageError
from harness.state.suite_row import LITERAL

TASKS = ("task", "question", "problem", "input", "prompt", "query", "instruction", "messages", "user_input")
ANSWERS = (
    *("answer", "answers", "target", "targets", "ideal", "expected", "expected_answer", "expected_output"),
    *("expected_response", "ideal_answer", "best_answer", "correct_answer", "correct_answers", "final_answer"),
    *("reference", "reference_answer", "ground_truth", "gold", "gold_answer"),
)
_MAYBE_ANSWERS = ("label", "solution", "output", "response", "completion", "result", "correct", "truth", "rubric")
_MISSPELT = ("expected", "answer", "expected_answer", "expected_output", "target", "pattern", *LITERAL)
_LACKING = {
    **dict.fromkeys(("sandbox", "setup"), "a sandbox"),
    **dict.fromkeys(("files", "image", "images"), "files for the task"),
    **dict.fromkeys(("choices", "options", "mc1_targets", "target_scores", "endings", "option_a"), "multiple choice"),
    **dict.fromkeys(("context", "passage"), "a prompt template to join it to the task"),
}


@dataclass(frozen=True)
class Columns:
    """What the flags say."""

    task: str | None = None
    answer: str | None = None
    calls: str | None = None
    judge: str | None = None
    id: str | None = None
    ignored: tuple[str, ...] = ()

    @property
    def named(self) -> list[str]:
        return [key(each) for each in (self.task, self.answer, self.calls, self.judge, self.id, *self.ignored) if each]

    def rate_header(self, cells: list[str]) -> int:
        names = {key(each) for each in cells if len(each) < 200}
        if {"id", "task"} <= names:
            return 1000
        return len(among(names, (*TASKS, *ANSWERS, *LITERAL, "id", "calls", "judge", *self.named)))


def key(name: str) -> str:
    return "_".join(name.lower().split())


def among(names: Iterable[str], known: tuple[str, ...]) -> list[str]:
    """`expectedOutput` and `expected-output` are `expected_output`."""
    return [name for name in names if _is_among(name, known)]


@lru_cache(4096)
def _is_among(name: str, known: tuple[str, ...]) -> bool:
    return re.sub("[-_]", "", name) in [re.sub("[-_]", "", each) for each in known]


def task_column(names: Collection[str]) -> str | None:
    found = among(names, TASKS)
    if "task" in found and "id" in names and (among(names, LITERAL) or not among(names, ANSWERS)):
        return "task"
    if len(found) > 1:
        raise UsageError(f"{listed(found)} could each be the task. Choose one with --task-column.")
    return next(iter(found), None)


def grade_columns(names: Collection[str], flags: Columns, is_graded: bool) -> dict[str, str]:
    """The column for each of the graders `answer`, `calls` and `judge` that the row has."""
    asked = {"answer": flags.answer, "calls": flags.calls, "judge": flags.judge}
    chosen = {kind: key(name) for kind, name in asked.items() if name}
    if not is_graded:
        free = [name for name in names if name not in chosen.values()]
        answers = [] if flags.answer else among(free, ANSWERS)
        if len(answers) > 1:
            raise UsageError(f"{listed(answers)} could each be the answer. Choose one with --answer-column.")
        chosen = {"answer": "".join(answers), "calls": "calls", "judge": "judge"} | chosen
        chosen = {kind: name for kind, name in chosen.items() if asked[kind] or name in free}
    return {kind: name for kind, name in chosen.items() if name in names}


def require_no_lost_grade(unused: Iterable[str]) -> None:
    """For a row that nothing grades, where any answer would count as a success."""
    if found := list(filter(_looks_like_an_answer, unused)):
        ways = f"Name the answer with --answer-column, call it one of {', '.join(LITERAL)}, or give --ignore-column."
        meant = {_flag_for(name) for name in found}
        if others := sorted(meant - {"--answer-column"}):
            flags = " or ".join(others)
            ways = f"{ways} Or use {flags}." if len(meant) > len(others) else f"Use {flags}, or give --ignore-column."
        raise UsageError(f"{listed(found)} would grade nothing. {ways}")


def _flag_for(name: str) -> str:
    if re.search("rubric|criteri", name):
        return "--judge-column"
    return "--calls-column" if re.search("tool|call", name) else "--answer-column"


@lru_cache(4096)
def _looks_like_an_answer(name: str) -> bool:
    has_the_word = re.search(r"answer|expect|ideal|(?<![a-z])(?:target|gold|truth|ans)(?![a-z])", name)
    is_known = name.removesuffix("s") in _MAYBE_ANSWERS or name in ("a", "criteria", "assert", "tool_calls")
    return bool(has_the_word or is_known or get_close_matches(name, _MISSPELT, cutoff=0.75))


def require_nothing_lacking(unused: Collection[str]) -> None:
    lacking = _LACKING | ({"a": "multiple choice"} if {"a", "b", "c"} <= set(unused) else {})
    if name := next((each for each in unused if each in lacking), None):
        raise UsageError(
            f"the column {name!r} asks for {lacking[name]}, which suites do not support. "
            f"To run the tasks without it, give --ignore-column {name}."
        )


def listed(names: Iterable[str]) -> str:
    *others, last = [repr(each[:60]) for each in list(names)[:30]] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last
