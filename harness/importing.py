"""Importing users' own code: a file or a module."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
import traceback
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import UsageError


def load_attribute(reference: str) -> object:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise UsageError(f"{reference!r} should be MODULE:NAME or FILE.py:NAME, such as support.py:agent.")
    module = load_module(source)
    if not hasattr(module, name):
        raise UsageError(f"{source} defines nothing named {name!r}.")
    return getattr(module, name)


def load_module(source: str) -> ModuleType:
    search_folder(Path.cwd())
    path = Path(absolute(source)) if _is_file(source) else None
    if path and not path.is_file():
        raise UsageError(f"There is no file {source}.")
    if path and path.suffix != ".py":
        raise UsageError(f"{source} is not a Python file: its name should end in .py.")
    # Python takes its bytecode for current after an edit of equal length within the second, as a script may make.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return _import_file(path) if path else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{source} cannot be loaded: {_explain(error)}") from error
    finally:
        sys.dont_write_bytecode = usual


def absolute(source: str, suffix: str = ".py") -> str:
    """A file's whole path. The name of a module or of a variant stays as it is."""
    return str(Path(source).expanduser().resolve()) if _is_file(source, suffix) else source


def folder_of(reference: str, beside: Path) -> Path:
    """Where the code that a file refers to lies: in the working folder if it is there, and else beside that file."""
    source = reference.rpartition(":")[0]
    names = [source] if _is_file(source) else [source.partition(".")[0] + ending for ending in ("", ".py")]
    return Path.cwd() if any(not Path(each).is_absolute() and Path(each).exists() for each in names) else beside


def within(folder: str | None, reference: str) -> str:
    """The reference as seen from that folder. On a machine without the folder, it stays as it is."""
    source, _, name = reference.rpartition(":")
    if not (folder and Path(folder).is_dir()):
        return reference
    search_folder(Path(folder))
    return f"{Path(folder, source)}:{name}" if _is_file(source) and Path(folder, source).is_file() else reference


def search_folder(folder: Path) -> None:
    # Last, so that a user's email.py or calendar.py does not replace a module that the harness has yet to import.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _is_file(source: str, suffix: str = ".py") -> bool:
    return source.lower().endswith(suffix) or Path(source).name != source


@cache
def _import_file(path: Path) -> ModuleType:
    search_folder(path.parent)
    found = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    if found and found.origin and Path(found.origin).resolve() == path:
        return importlib.import_module(path.stem)  # under its own name, so that its neighbours share this one copy
    spec = importlib.util.spec_from_file_location(f"_harness_file_{len(sys.modules)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _explain(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.msg} ({Path(error.filename or '').name}, line {error.lineno})."
    what = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    frames = (frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>")
    where = next((f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in frames), "")
    return f"{what.rstrip('. ')}{where}."


def code_digest(function: Any) -> str:
    """The whole file, since a function's constants and helpers lie around it."""
    while isinstance(function, partial):
        function = function.func
    return file_digest(getattr(inspect.getmodule(function), "__file__", None)) if function else ""


@cache
def file_digest(path: str | None) -> str:
    return (
        hashlib.sha256(repr((Path(path).read_bytes(),)).encode()).hexdigest()[:16]
        if path and Path(path).is_file()
        else ""
    )
