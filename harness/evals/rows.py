"""The rows of a CSV, JSON Lines, JSON or YAML file, whatever they mean."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from harness.errors import UsageError
from harness.files import read_text

LARGEST_SUITE = 200_000_000  # characters
LARGEST_YAML = 5_000_000  # characters, with its aliases spelt out
DEEPEST = 50
ROWS_ABOVE_HEADER = 20

_LISTS = ("tests", "tasks", "cases", "samples", "examples", "questions", "data", "rows")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?(?:[eE][-+]?\d{1,2})?", re.ASCII)


class Numeral(str):
    """A number as it was written, so that an expected 1.50 is not graded as 1.5."""


class Row(NamedTuple):
    place: str  # "line 3", or "row 3"
    cells: list[tuple[str, Any]]
    around: dict[str, Any] | None = None  # the object that holds the list of rows


def read_rows(path: Path, rate_header: Callable[[list[str]], int]) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers", ".parquet"):
        raise UsageError(f"{path} is {'Parquet' if suffix == '.parquet' else 'a workbook'}: save it as CSV in UTF-8.")
    text = read_text(path, LARGEST_SUITE)
    if suffix in (".yaml", ".yml"):
        return _rows_in(path, _yaml(path, text))
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r"\s*(?:\{|\[\s*\{)", text):
        return _json_rows(path, text)
    return _csv_rows(path, text, rate_header)


def parse_json(text: str) -> Any:
    return json.loads(text, parse_float=Numeral, parse_int=Numeral, strict=False)


def as_text(value: Any) -> Any:
    return _map_numerals(value, str)


def as_numbers(value: Any) -> Any:
    return _map_numerals(value, lambda each: json.loads(each) if _NUMBER.fullmatch(each) else str(each))


def _map_numerals(value: Any, change: Callable[[str], Any], depth: int = 0) -> Any:
    if depth > DEEPEST:
        raise UsageError(f"it is nested more than {DEEPEST} deep.")
    if isinstance(value, dict):
        return {key: _map_numerals(each, change, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_map_numerals(each, change, depth + 1) for each in value]
    return change(value) if isinstance(value, Numeral) else value


def _untyped(text: str) -> str:
    return Numeral(text) if _NUMBER.fullmatch(text.strip()) else text


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    lines = [(number, each) for number, each in enumerate(text.split("\n"), 1) if each.strip()]
    if len(lines) == 1 or (lines and (lines[0][1].strip()[0] == "[" or lines[0][1].strip()[-1] in "{[,")):
        yield from _rows_in(path, _json(path, text, 1), f"line {lines[0][0]}")
        return
    for line, written in lines:
        if not isinstance(row := _json(path, written, line), dict):
            raise UsageError(f'{path}, line {line}: each line must be one object, such as {{"task": "…"}}.')
        yield Row(f"line {line}", list(row.items()))


def _json(path: Path, text: str, line: int) -> Any:
    try:
        return parse_json(text)
    except (ValueError, RecursionError) as error:
        why, line = getattr(error, "msg", "it is nested too deeply"), line + getattr(error, "lineno", 1) - 1
        hint = "Write one whole object a line, or one array of objects."
        raise UsageError(f"{path}, line {line}: not valid JSON ({why}). {hint}") from None


def _rows_in(path: Path, document: Any, place: str = "row 1") -> Iterator[Row]:
    around = None
    if isinstance(document, dict):
        around = {key.strip().lower(): value for key, value in document.items()}
        name = next((each for each in _LISTS if isinstance(around.get(each), list)), None)
        if "prompts" in around and not name:
            raise UsageError(f"{path} has prompt templates and no list of tests. Give the file that holds the tests.")
        if not name or "task" in around:
            yield Row(place, list(document.items()))
            return
        document = around[name]
    for number, row in enumerate(document if isinstance(document, list) else [document], 1):
        if isinstance(row, dict):
            yield Row(f"row {number}", list(row.items()), around)
        elif row is not None:
            raise UsageError(f'{path}, row {number}: each row must be an object, such as {{"task": "…"}}.')


def _yaml(path: Path, text: str) -> Any:
    """From its nodes, since YAML's own types would turn the answers `no`, `010` and `1:30` into False, 8 and 90."""
    room = LARGEST_YAML

    def value(node: yaml.Node) -> Any:
        nonlocal room
        if (room := room - len(node.value) - 1) < 0:
            raise UsageError(f"{path} is larger than {LARGEST_YAML:,} characters once its aliases are spelt out.")
        if isinstance(node, yaml.SequenceNode):
            return list(map(value, node.value))
        if isinstance(node, yaml.MappingNode):
            return _merged(path, node, value)
        if getattr(node, "style", None) or node.tag.endswith(":str"):
            return node.value
        return None if node.tag.endswith(":null") else _TRUTH.get(node.value.lower(), _untyped(node.value))

    if len(text) > LARGEST_YAML:
        raise UsageError(f"{path} is larger than {LARGEST_YAML:,} characters. JSON Lines can hold more.")
    try:
        documents = [each for each in map(value, yaml.compose_all(text, yaml.SafeLoader)) if each is not None]
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    except yaml.YAMLError as error:
        where = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise UsageError(f"{path}{where}: not valid YAML ({getattr(error, 'problem', error)}).") from None
    if len(documents) == 1:
        return documents[0]
    return [row for each in documents for row in (each if isinstance(each, list) else [each])]


_TRUTH = {"true": True, "false": False}


def _merged(path: Path, node: yaml.MappingNode, value: Callable[[yaml.Node], Any]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key, each in node.value:
        if not isinstance(key.value, str) or key.value in own:
            fault = f"the key {key.value} is there twice" if isinstance(key.value, str) else "put quotes around {{…}}"
            raise UsageError(f"{path}, line {key.start_mark.line + 1}: {fault}.")
        own[key.value] = value(each)
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise UsageError(f"{path}, line {node.start_mark.line + 1}: << takes a mapping.")
        own = base | own
    return own


def _csv_rows(path: Path, text: str, rate_header: Callable[[list[str]], int]) -> Iterator[Row]:
    csv.field_size_limit(LARGEST_SUITE)
    separator, above = _find_header(text, rate_header)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    header = next(islice(reader, above, None), [])
    lines, line = text.split("\n"), reader.line_num + 1
    is_index = header[:1] == [""]  # as pandas writes one
    for cells in reader:
        if reader.line_num > line or reader.line_num >= len(lines) - 1:
            _require_closed_quotes(path, line, lines[line - 1 : reader.line_num], separator)
        pairs = list(zip_longest(header, cells, fillvalue=""))[is_index and "".join(cells[:1]).isdigit() :]
        if any(cell.strip() and not name.strip() for name, cell in pairs):
            raise UsageError(f"{path}, line {line}: a cell has no heading. Put quotes around text with {separator!r}.")
        if "".join(cells).strip() not in ("", "```") and cells != header:  # as pasted from a chat, or joined
            yield Row(f"line {line}", [(name, _untyped(cell)) for name, cell in pairs if name.strip()])
        line = reader.line_num + 1


def _require_closed_quotes(path: Path, line: int, lines: list[str], separator: str) -> None:
    """An open quote would swallow the rows after it."""
    trimmed = (f"{each.rstrip(' ')}\n" for each in lines)
    try:
        list(csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise UsageError(f"{path}, line {line}: a quote is not closed.") from None


def _find_header(text: str, rate: Callable[[list[str]], int]) -> tuple[str, int]:
    """The separator, and the number of rows above the header: the first of the rows that look most like one."""
    best, found = (0, False), (",", 0)
    for separator in ",;\t|":
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for above, cells in enumerate(islice(rows, ROWS_ABOVE_HEADER)):
                known = rate(cells)
                if (rating := (known, not known and sum(map(bool, cells)) > 1)) > best:
                    best, found = rating, (separator, above)
    return found
