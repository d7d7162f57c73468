"""Writing to a terminal. Whatever a user, a model or a tool wrote passes through `plain`, and so stays text."""

import json
import os
import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from harness_telemetry.redaction import clean, sentence

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

OUTCOME_STYLES = {"success": "green", "partial": "yellow", "ungraded": "yellow", "failure": "red", "interrupted": "red"}
OUTCOME_STYLES["refused"] = "yellow"
UNWRAPPED = 10_000  # columns, so that a pipe gets whole lines

# Control characters but tab and line feed, and the overrides that reorder what a line seems to say.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(words: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], clean(words).replace("\r\n", "\n"))


def text(words: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(plain(words), style)


def console(stream: TextIO | None = None) -> "Console":
    from rich.console import Console

    stream = stream or sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else UNWRAPPED
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], stream: TextIO | None = None) -> None:
    """Laid out here, because a Rich table in a narrow terminal would shorten ids as well as the last column."""
    cells = [[text(each, "bold") for each in headings]]
    cells += [[text(each, OUTCOME_STYLES.get(each, "")) for each in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    screen = console(stream)
    for row in cells:
        for cell, width in zip(row[:-1], widths, strict=False):
            cell.align("left", width)
        screen.print(text("  ").join(row), no_wrap=True, overflow="ellipsis")


def complain(message: str) -> None:
    print(f"harness: {plain(sentence(message, 1000))}", file=sys.stderr)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def agrees(question: str) -> bool:
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def print_json(value: Any, stream: TextIO | None = None) -> None:
    print(json.dumps(value), file=stream, flush=True)


@cache
def reserve_stdout() -> TextIO:
    """The real standard output. From now on, what users' code or its subprocesses print goes to standard error."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return reserved
