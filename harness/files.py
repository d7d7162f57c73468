"""Reads the text files that users write, and writes those that they ask for."""

import os
import tomllib
from functools import partial
from pathlib import Path
from typing import IO, Any, AnyStr

from harness.errors import UsageError

LARGEST_SETTINGS_FILE = 1_000_000
PIECE = 1 << 16


def read_text(path: Path, limit: int = LARGEST_SETTINGS_FILE) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = read_at_most(file, limit + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    if len(text) > limit:
        raise UsageError(f"{path} is larger than {limit:,} characters.")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text, since it holds a NUL character: save it as UTF-8.")
    return text


def read_at_most(file: IO[AnyStr], most: int) -> AnyStr:
    """`file.read(most)` would reserve that much memory, however small the file."""
    pieces = [file.read(min(most, PIECE))]
    while len(pieces[-1]) == PIECE:  # a terminal says only once that its input has ended
        pieces.append(file.read(min(most - PIECE * len(pieces), PIECE)))
    return pieces[0][:0].join(pieces)


def read_toml(path: Path) -> dict[str, Any]:
    """Top-level keys come back in lower case, with underscores."""
    text = read_text(path)
    try:
        found = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        unseen = " It has a no-break space: type a plain one." if "\xa0" in text else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{unseen}") from None
    values: dict[str, Any] = {}
    for key, value in found.items():
        name = key.strip().lower().replace("-", "_")
        if name in values:
            raise UsageError(f"{path} sets {name} twice.")
        values[name] = value
    return values


def write_private(path: Path, text: str) -> None:
    """A new file is readable by its owner alone, like the journal that its content comes from."""
    try:
        with open(path, "w", encoding="utf-8", newline="", opener=partial(os.open, mode=0o600)) as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
