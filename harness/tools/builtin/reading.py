"""Lists, reads and searches the files of one folder."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.errors import ToolError
from harness.files import read_at_most
from harness.tools.builtin.folder import LARGEST_FILE, Folder, refusing_os_errors
from harness.tools.declare import Tool, tool

MOST_ENTRIES = 500
MOST_MATCHES = 50
MOST_SEARCHED_ENTRIES = 5000
MOST_SEARCHED_CHARACTERS = 50_000_000
LONGEST_MATCH = 200


def files(folder: str | os.PathLike[str] = ".") -> list[Tool]:
    """The tools list_files, read_file and search_files."""
    within = Folder(folder)

    def list_files(path: str = ".") -> str:
        """List the files in a folder."""
        with refusing_os_errors(path):
            entries = islice(within.entries(within.locate(path)), MOST_ENTRIES + 1)
            names = [within.name_of(each) + "/" * each.is_dir() for each in entries]
        if len(names) > MOST_ENTRIES:
            names[-1] = f"(Only the first {MOST_ENTRIES} are shown.)"
        return "\n".join(names) or "The folder is empty."

    def read_file(path: str) -> str:
        """Read a text file."""
        with refusing_os_errors(path):
            return _text(within.locate(path), path)

    def search_files(text: str, path: str = ".") -> str:
        """Find the lines in files that contain a text."""
        if not text.strip():
            raise ToolError("Give a text to search for.")
        with refusing_os_errors(path):
            start = within.locate(path)
            if not start.is_dir():
                _text(start, path)  # a file that was asked for by name is refused, not passed over
            lines = list(islice(_matches(within, start, text.lower()), MOST_MATCHES + 1))
        if len(lines) > MOST_MATCHES:
            lines[-1] = f"(Only the first {MOST_MATCHES} are shown.)"
        return "\n".join(lines) or "Nothing was found."

    return [tool(each, idempotent=True) for each in (list_files, read_file, search_files)]


def _text(path: Path, name: str) -> str:
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):  # opening a pipe would wait for ever
        raise ToolError(f"{name} is a folder. Use list_files." if stat.S_ISDIR(mode) else f"{name} is not a text file.")
    with path.open("rb") as file:
        data = read_at_most(file, LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise ToolError(f"{name} is larger than {LARGEST_FILE:,} bytes.")
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ToolError(f"{name} is not a text file in UTF-8.")
    return text.replace("\r\n", "\n")


def _matches(within: Folder, start: Path, wanted: str) -> Iterator[str]:
    left, seen, characters, passed_over = [start], 0, 0, 0
    while left:
        path, seen = left.pop(), seen + 1
        if seen > MOST_SEARCHED_ENTRIES or characters > MOST_SEARCHED_CHARACTERS:
            yield "(There is too much to search. Give a smaller folder as path.)"
            return
        name = within.name_of(path)
        with suppress(ToolError, OSError):
            if path.is_dir():
                left += [] if path.is_symlink() else reversed(list(within.entries(path)))
            elif path.stat().st_size > LARGEST_FILE:
                passed_over += 1
            else:
                text = _text(path, name)
                characters += len(text)
                yield from _lines_with(wanted, text, name)
    if passed_over:
        yield f"(Files too large to search: {passed_over}.)"


def _lines_with(wanted: str, text: str, name: str) -> Iterator[str]:
    for number, line in enumerate(text.split("\n") if wanted in text.lower() else (), 1):
        if (at := line.lower().find(wanted)) >= 0:
            start = max(0, at - LONGEST_MATCH // 2) if len(line) > LONGEST_MATCH else 0
            yield f"{name}:{number}: {line[start : start + LONGEST_MATCH].strip()}"
