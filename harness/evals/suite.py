"""A suite of tasks, read from JSON Lines or CSV and checked whole before anything is spent."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from harness.control.graders import Grader
from harness.control.suite_graders import GRADERS, SuiteRow, graders_of
from harness.errors import UsageError
from harness.files import read_text
from harness.runtime.job import LONGEST_TASK
from harness_telemetry.redaction import clean

LARGEST_SUITE = 200_000_000  # characters
MOST_TASKS = 100_000
ROWS_ABOVE_HEADER = 20
_MEANT_TO_GRADE = ("expected", "answer", "expected_answer", "expected_output", "target", "pattern", *GRADERS)


@dataclass(frozen=True)
class Case:
    id: str
    task: str
    row: SuiteRow
    graders: tuple[Grader, ...]


def read_suite(path: Path) -> list[Case]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UsageError(f"{path} is a workbook: save it as CSV in UTF-8.")
    text = read_text(path, LARGEST_SUITE)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    cases: list[Case] = []
    lines: dict[str, int] = {}
    for line, row in _json_rows(path, text) if is_json else _csv_rows(path, text):
        try:
            case = _case(row)
            if lines.setdefault(case.id, line) != line:
                raise UsageError(f"the id {case.id!r} is a duplicate of that on line {lines[case.id]}.")
            if len(cases) == MOST_TASKS:
                raise UsageError(f"a suite can have at most {MOST_TASKS:,} tasks.")
        except UsageError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
        cases.append(case)
    if not cases:
        raise UsageError(f"{path} has no tasks.")
    return cases


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    for line, written in enumerate(text.split("\n"), 1):
        if not written.strip():
            continue
        try:
            # Numbers stay as they were written, so that an expected 1.50 is not graded as 1.5.
            row = json.loads(written, parse_float=str, parse_int=str, strict=False)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", "it is nested too deeply")
            raise UsageError(f"{path}, line {line}: not valid JSON ({why}). Write one whole object a line.") from None
        if not isinstance(row, dict):
            raise UsageError(f'{path}, line {line}: each line must be one object, such as {{"id": "1", "task": "…"}}.')
        yield line, list(row.items())


def _csv_rows(path: Path, text: str) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    csv.field_size_limit(LARGEST_SUITE)
    separator, above = _find_header(path, text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    header = next(islice(reader, above, None))
    lines, line = text.split("\n"), reader.line_num + 1
    for cells in reader:
        if reader.line_num > line or reader.line_num >= len(lines) - 1:
            _require_closed_quotes(path, line, lines[line - 1 : reader.line_num], separator)
        if any(cell.strip() and not name.strip() for name, cell in zip_longest(header, cells, fillvalue="")):
            raise UsageError(f"{path}, line {line}: a cell has no heading. Put quotes around text with {separator!r}.")
        if any(map(str.strip, cells)):
            yield line, [(name, cell) for name, cell in zip(header, cells, strict=False) if name.strip()]
        line = reader.line_num + 1


def _require_closed_quotes(path: Path, line: int, lines: list[str], separator: str) -> None:
    """An open quote would swallow the rows after it."""
    trimmed = (f"{each.rstrip(' ')}\n" for each in lines)
    try:
        list(csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise UsageError(f"{path}, line {line}: a quote is not closed.") from None


def _find_header(path: Path, text: str) -> tuple[str, int]:
    """The separator, and the number of rows above the header."""
    for separator in ",;\t|":
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for above, cells in enumerate(islice(rows, ROWS_ABOVE_HEADER)):
                if {"id", "task"} <= set(map(_key, cells)):
                    return separator, above
    raise UsageError(f"{path} has no header with the columns id and task in its first {ROWS_ABOVE_HEADER} lines.")


def _key(name: str) -> str:
    return "_".join(name.lower().split())


def _case(cells: list[tuple[str, Any]]) -> Case:
    row: SuiteRow = {}
    for name, value in cells:
        if _key(name) in row:
            raise UsageError(f"the column {_key(name)} is there twice.")
        row[_key(name)] = value
    own = {name: _text(name, row.get(name)) for name in ("id", "task", *GRADERS)}
    for name in ("id", "task"):
        if not own[name]:
            raise UsageError(f"the {name} is missing.")
    if len(own["task"]) > LONGEST_TASK:
        raise UsageError(f"the task is longer than {LONGEST_TASK:,} characters.")
    row = {name: value for name, value in (row | own).items() if value not in ("", None)}
    if not (graders := graders_of(row)):
        for name in row:
            if get_close_matches(name, _MEANT_TO_GRADE, cutoff=0.75):
                raise UsageError(f"{name!r} would grade nothing. Call it one of: {', '.join(GRADERS)}.")
    return Case(row["id"], row["task"], row, graders)


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise UsageError(f"{name} must be text or a number.")
    return "" if value is None else clean(value if isinstance(value, str) else json.dumps(value)).strip()
