"""A suite of tasks, checked whole before anything is spent."""

import ast
import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.control.graders import Grader
from harness.control.suite_graders import graders_of
from harness.errors import UsageError
from harness.evals import columns, promptfoo
from harness.evals.columns import Columns, key, listed
from harness.evals.rows import Row, as_numbers, as_text, parse_json, read_rows
from harness.importing import folder_of
from harness.runtime.history import read_history
from harness.runtime.job import LONGEST_TASK, Job, new_job
from harness.state.suite_row import LITERAL, READING, SuiteRow
from harness_telemetry.redaction import clean, clean_all

MOST_TASKS = 100_000
LONG_ANSWER = 6  # words


@dataclass
class Case:
    id: str
    task: str
    row: SuiteRow
    history: list[dict[str, Any]] = field(default_factory=list)
    graders: tuple[Grader, ...] = ()

    def job(self, **options: Any) -> Job:
        return new_job(self.task, history=self.history, case=self.row, **options)


class Suite(NamedTuple):
    cases: list[Case]
    notes: list[str]  # how it was read


def read_suite(path: Path, flags: Columns | None = None) -> Suite:
    reader = _Reader(path.resolve().parent, flags or Columns())
    cases: list[Case] = []
    places: dict[str, str] = {}
    for row in read_rows(path, reader.flags.rate_header):
        try:
            case = reader.case(row)
            if case.id and places.setdefault(case.id, row.place) != row.place:
                raise UsageError(f"the id {case.id!r} is a duplicate of that on {places[case.id]}.")
            if len(cases) == MOST_TASKS:
                raise UsageError(f"a suite can have at most {MOST_TASKS:,} tasks.")
        except UsageError as error:
            raise UsageError(f"{path}, {row.place}: {error}") from None
        cases.append(case)
    if not cases:
        raise UsageError(f"{path} has no tasks.")
    if missing := [each for each in reader.flags.named if each not in reader.seen]:
        raise UsageError(f"{path} has no column {listed(missing)}. It has {listed(reader.seen)}.")
    _give_ids([each for each in cases if not each.id])
    return Suite(cases, reader.notes(len(cases)))


class _Reader:
    def __init__(self, folder: Path, flags: Columns) -> None:
        self.folder, self.flags = folder, flags
        self.seen: dict[str, None] = {}
        self._uses: dict[tuple[str, str], None] = {}
        self._idle: dict[str, None] = {}
        self._long_answers = 0

    def case(self, written: Row) -> Case:
        earlier = next((value for name, value in written.cells if name == READING), None)  # from `harness cases`
        row = self._keyed([each for each in written.cells if each[0] != READING])
        task_name = self.flags.task and key(self.flags.task)
        grades: list[tuple[str, Any]] = []
        if promptfoo.is_test(row) and not ("task" in row and row.keys() & LITERAL):
            row, task_name, grades = self._from_promptfoo(row, written.around or {}, task_name)
        task_name = task_name or ("task" if earlier else columns.task_column(row))
        if not task_name or task_name not in row:
            raise UsageError(f"the task is missing. {self._how_to_give_the_task(written, task_name)}")
        id_name = key(self.flags.id or "id")
        uses = {"task": task_name} | {name: name for name in (*LITERAL, "deps") if name in row}
        uses |= {"id": id_name} if id_name in row else {}
        is_graded = bool(grades or earlier or uses.keys() & LITERAL)
        chosen = columns.grade_columns([name for name in row if name not in uses.values()], self.flags, is_graded)
        self._account(row, uses | chosen, is_graded)
        grades += [(kind, self._grade(kind, name, row[name])) for kind, name in chosen.items()]

        task, history = _task(row[task_name], is_text=task_name == "task" and bool(uses.keys() & LITERAL))
        recorded = {"task": task} | as_text(row) | {name: _text(name, row[name]) for name in LITERAL if name in row}
        recorded |= {"task": task} if task_name == "task" and not history else {}
        if reading := _reading(row, earlier, grades, task_name, self.folder):
            recorded[READING] = reading
        recorded = clean_all(recorded | {"id": _text("id", row.get(id_name))})
        return Case(recorded["id"], task, recorded, history, graders_of(recorded))

    def notes(self, tasks: int) -> list[str]:
        used = {name for _, name in self._uses}
        said = ", ".join(name if role == name else f"{name} as the {role}" for role, name in self._uses)
        unused = [name for name in self.seen if name not in used]
        notes = [f"Columns used: {said}." + (f" Not used: {listed(unused)}." if unused else "")]
        if self._idle:
            flags = "--answer-column, --calls-column or --judge-column"
            notes.append(f"Beside another grade, {listed(self._idle)} graded nothing. {flags} asks for that.")
        if self._long_answers > tasks / 2:
            notes.append("Most answers are sentences, which pass only word for word. A judge suits them better.")
        return notes

    def _how_to_give_the_task(self, written: Row, task_name: str | None) -> str:
        empty = [key(name) for name, value in written.cells if _is_empty(key(name), value)]
        if meant := columns.among(empty, (task_name,) if task_name else columns.TASKS):
            return f"{listed(meant)} is empty here. Fill it in, or name another column with --task-column."
        return f"The columns are {listed(self.seen)}: name the task's with --task-column."

    def _keyed(self, cells: list[tuple[str, Any]]) -> dict[str, Any]:
        """Without the empty cells, and those that the flags leave out."""
        row: dict[str, Any] = {}
        for name, value in cells:
            if key(name) in row:
                raise UsageError(f"the column {key(name)} is there twice.")
            row[key(name)] = value
        self.seen |= dict.fromkeys(row)
        ignored = set(map(key, self.flags.ignored))
        return {name: value for name, value in row.items() if name not in ignored and not _is_empty(name, value)}

    def _from_promptfoo(
        self, row: dict[str, Any], config: dict[str, Any], task_name: str | None
    ) -> tuple[dict[str, Any], str, list[tuple[str, Any]]]:
        variables = self._keyed(list(promptfoo.variables_of(row, config).items()))
        if not (task_name := task_name or key(promptfoo.task_variable(config) or "")):
            names = [name for name in variables if name != "id"]
            if len(names) != 1 or not columns.task_column(names):
                way = "Write out each task, or name the one that is the task with --task-column."
                raise UsageError(f"promptfoo's variables, here {listed(names)}, need {promptfoo.TEMPLATES}. {way}")
            task_name = names[0]
        if str(variables.get(task_name)).startswith("file://"):
            raise UsageError(f"{task_name} takes its value from a file, which is not supported.")
        self._uses |= {("grades", name): None for name in row if name.startswith(("assert", "__expected"))}
        self.seen.pop("vars", None)
        return variables, task_name, promptfoo.grades_of(row, config)

    def _account(self, row: dict[str, Any], uses: dict[str, str], was_graded: bool) -> None:
        unused = [name for name in row if name not in uses.values()]
        if uses["task"] != "task" or "answer" in uses:
            columns.require_nothing_lacking([] if was_graded else [name for name in unused if row[name]])
        if was_graded and "check" not in uses:  # which may read any column
            self._idle |= dict.fromkeys(columns.among(unused, (*columns.ANSWERS, "calls", "judge")))
        elif not (was_graded or uses.keys() & {"answer", "calls", "judge"}):
            if self.flags.answer and key(self.flags.answer) not in self.seen:
                raise UsageError(f"there is no column {key(self.flags.answer)!r}, but only {listed(self.seen)}.")
            columns.require_no_lost_grade(unused)
        self._uses |= dict.fromkeys(uses.items())

    def _grade(self, kind: str, name: str, value: Any) -> Any:
        if kind == "answer":
            answers = _answers(name, value)
            self._long_answers += len(answers[0].split()) >= LONG_ANSWER
            return answers
        return _structured(name, value) if kind == "calls" else _text(name, value)


def _reading(
    row: dict[str, Any], earlier: Any, grades: list[tuple[str, Any]], task_name: str, folder: Path
) -> dict[str, Any]:
    if not isinstance(earlier, dict | None):
        raise UsageError(f"the column {READING!r} is the harness's own. Rename it.")
    reading: dict[str, Any] = as_numbers(earlier or {})
    if grades:
        reading["grades"] = [*reading.get("grades", []), *map(list, grades)]
    if task_name != "task":
        reading["task"] = task_name
    if "deps" in row:
        reading["deps"] = _structured("deps", row["deps"])
    if "check" in row:
        reading.setdefault("folder", str(folder_of(_text("check", row["check"]), folder)))
    if reading:  # a row that is all text and literal grades is recorded as it is
        numbers = {name: as_numbers(value) for name, value in row.items() if name not in ("id", task_name)}
        if numbers := {name: value for name, value in numbers.items() if value != row[name]}:
            reading["numbers"] = numbers
    return reading


def _task(value: Any, is_text: bool) -> tuple[str, list[dict[str, Any]]]:
    """The task, and the messages before it."""
    if isinstance(value, str) and not is_text and re.match(r'\s*\[\s*\{\s*"(?:role|content)"', value):
        value = _structured("task", value)
    if not isinstance(value, list):
        task, history = _text("task", value), []
    else:
        history = as_text(value)
        if not (history and all(isinstance(each, dict) for each in history)):
            raise UsageError("task must be text, or a list of messages with a role and content.")
        turns = [each for each in read_history(history) if each.role != "system"]
        # Some of OpenAI's evals put even the question in a system message.
        is_asked = any(each.get("role") == "user" for each in history)
        last = max(place for place, each in enumerate(history) if not is_asked or each["role"] != "system")
        if history[last]["role"] in ("assistant", "tool") or (is_asked and not turns):
            raise UsageError("the last message is the task, so it must be the user's.")
        task = read_history([history.pop(last) | {"role": "user"}])[0].text
    if len(task) > LONGEST_TASK:
        raise UsageError(f"the task is longer than {LONGEST_TASK:,} characters.")
    return task, history


def _answers(name: str, value: Any) -> list[str]:
    if isinstance(value, str) and re.fullmatch(r"""\s*\[\s*["'].{0,100000}\]\s*""", value, re.DOTALL):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = json.loads(value) if re.match(r'\s*\[\s*"', value) else list(map(str, ast.literal_eval(value)))
    if isinstance(value, str) and name.endswith("answers"):  # as TruthfulQA lists them
        value = value.split(";")
    texts = (_text(name, each) for each in (value if isinstance(value, list) else [value]))
    # GSM8K's answer is a worked solution, whose last line has the result.
    if not (answers := [re.sub(r"(?s)\A(?:.*\s)?#### *(?=[^\n]+\Z)", "", each) for each in texts if each]):
        raise UsageError(f"{name} lists no answer.")
    return answers


def _structured(name: str, value: Any) -> Any:
    """A CSV cell holds an object or a list as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            value = parse_json(value)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{name} is not valid JSON ({getattr(error, 'msg', 'nested too deeply')}).") from None
    return as_numbers(value)


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise UsageError(f"{name} must be text or a number.")
    return "" if value is None else clean(str(value) if isinstance(value, str) else json.dumps(value)).strip()


def _is_empty(name: str, value: Any) -> bool:
    is_ours = columns.among([name], (*columns.TASKS, *columns.ANSWERS, *LITERAL, "id", "calls", "judge", "deps"))
    return value is None or (isinstance(value, str) and not (value.strip() if is_ours else value))


def _give_ids(cases: list[Case]) -> None:
    """From what a task asks, so that its id stays while rows come, go and move, and when its answer is corrected."""
    alike = defaultdict(list)
    for case in cases:
        alike[_digest(case.task, case.history, case.row.get(READING, {}).get("deps"))].append(case)
    copies: Counter[str] = Counter()
    for digest, group in alike.items():
        is_mixed = any(each.row != group[0].row for each in group)
        for case in group:
            name = f"{digest}-{_digest(case.row)[:6]}" if is_mixed else digest
            copies[name] += 1
            case.id = case.row["id"] = name if copies[name] == 1 else f"{name}-{copies[name]}"


def _digest(*parts: Any) -> str:
    """Editors differ in how they save accents and spaces."""
    text = unicodedata.normalize("NFKC", json.dumps(parts, sort_keys=True, ensure_ascii=False))
    return hashlib.sha256(clean(text).encode()).hexdigest()[:12]
