"""Reads other frameworks' spans from a file."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from harness.analysis.export import impersonal
from harness.analysis.foreign.dialects import is_valid, operation_of
from harness.analysis.foreign.operation import Operation
from harness.analysis.foreign.runs import run_of
from harness.analysis.foreign.traces import groups_in
from harness.errors import UsageError
from harness.files import read_at_most
from harness_telemetry.journal import Journal
from harness_telemetry.journal.transfer import add_runs
from harness_telemetry.otlp.decode import Span, spans_in
from harness_telemetry.redaction import guard_environment

LARGEST_FILE = 500_000_000  # bytes, unpacked

_GZIP, _BOM = b"\x1f\x8b", b"\xef\xbb\xbf"


def holds_spans(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(200).removeprefix(_BOM)
    except OSError:
        return False
    is_protobuf = start.startswith(b"\n") and not start.lstrip().startswith(b'{"') and b"traced_harness" not in start
    return (
        start.startswith(_GZIP)
        or b'"resourceSpans"' in start
        or b'"resource_spans"' in start
        or (is_protobuf and bool(start.strip()))
    )


def import_spans(journal: Journal, path: Path) -> list[str]:
    """The ids of its runs. Importing a file again adds nothing."""
    guard_environment()
    traces: defaultdict[str, list[Operation]] = defaultdict(list)
    try:
        for span in filter(is_valid, _spans(path)):
            traces[span.trace_id].append(operation_of(span))
    except (OSError, ValueError, EOFError, RecursionError) as error:
        raise UsageError(f"{path} is damaged, or not OTLP: {error}.") from None
    runs = [impersonal(*run_of(group)) for trace_id, each in traces.items() for group in groups_in(trace_id, each)]
    if not runs:
        raise UsageError(f"{path} has no agent's run, in the GenAI conventions or OpenInference.")
    for row, _ in runs:
        row.run_id = f"i{row.run_id}"  # apart from the same run, if that is received too
    add_runs(journal, [each for each in runs if not journal.get(each[0].run_id)])
    return [row.run_id for row, _ in sorted(runs, key=lambda each: each[0].started)]


def _spans(path: Path) -> Iterator[Span]:
    with path.open("rb") as file:
        is_packed = file.read(2) == _GZIP
    with gzip.open(path) if is_packed else path.open("rb") as opened:
        data = read_at_most(cast(IO[bytes], opened), LARGEST_FILE + 1).removeprefix(_BOM)
    if len(data) > LARGEST_FILE:
        raise UsageError(f"{path} is larger than {LARGEST_FILE // 10**6} MB.")
    if b'"resource' not in data[:200]:
        yield from spans_in(data, is_json=False)
        return
    text, place = data.decode(), 0
    while (place := text.find("{", place)) >= 0:  # a collector writes one export on each line
        end = json.JSONDecoder().raw_decode(text, place)[1]
        yield from spans_in(text[place:end].encode(), is_json=True)
        place = end
