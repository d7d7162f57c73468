"""The one folder that the file tools may touch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import ToolError, UsageError
from harness.tools.context import current_call
from harness_telemetry import journal

LARGEST_FILE = 1_000_000  # bytes
LONGEST_PATH = 1000


class Folder:
    def __init__(self, given: str | os.PathLike[str]) -> None:
        self.root = whole_path(given)
        if not self.root.is_dir():
            raise UsageError(f"There is no folder {given}.")
        self._home = whole_path(journal.home())
        if self.root.is_relative_to(self._home):
            raise UsageError(f"File tools cannot be given {self.root}, which is within the journal's folder.")

    def locate(self, path: str) -> Path:
        """Where a path leads once every link is followed, if that is allowed."""
        if len(path) > LONGEST_PATH or not path.isprintable():
            raise ToolError("That is not a valid path.")
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise ToolError(f"{path} is outside the folder. Give a path inside it, such as notes.txt.")
        asked = Path(os.path.normpath(self.root / path))
        if self._is_private(real) or (asked.is_relative_to(self.root) and self._is_private(asked)):
            raise ToolError(f"{path} is private.")
        if any(each.is_symlink() for each in (real, *real.parents)):  # realpath gives up at a loop of links
            raise ToolError(f"{path} is a loop of links.")
        return real

    def entries(self, directory: Path) -> Iterator[Path]:
        """Those that `locate` allows, in order."""
        for entry in sorted(directory.iterdir()):
            try:
                self.locate(self.name_of(entry))
            except (ToolError, OSError):
                continue
            yield entry

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _is_private(self, path: Path) -> bool:
        names = path.relative_to(self.root).parts
        if any(name.startswith(".") or name.lower().endswith(".env") for name in names):
            return True
        # In lower case, because some file systems ignore it.
        text, call = str(path).lower(), current_call.get()
        is_journal = call and text.removesuffix("-wal").removesuffix("-shm") == call.journal.lower()
        return bool(is_journal) or Path(text).is_relative_to(str(self._home).lower())


def whole_path(given: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111, which raises for an unknown user


@contextmanager
def refusing_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist.") from None
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
