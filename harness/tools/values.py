"""The data in whatever a tool returns. Other libraries' types are known by their methods, and never imported."""

import asyncio
import dataclasses
import json
import math
import re
import time
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from harness.attachments import File, may_be_file, require_few
from harness.errors import UsageError
from harness_telemetry.redaction import clean

LONGEST_RESULT = 50_000_000  # characters
MOST_ITEMS = 1_000_000  # of an iterator, an array or a table

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class InvalidResult(Exception):
    """Says why the model cannot be given the result."""


class OutOfTime(Exception):
    pass


class Parts(list[str | File]):
    """Lines of text, with files between them."""


def is_lazy(value: Any) -> bool:
    return isinstance(value, Iterator) or (isinstance(value, Iterable) and hasattr(value, "fetchone"))


class Reader:
    """Reads one result. It stops at `deadline`, so that a generator does no more work after its call has ended."""

    def __init__(self, deadline: float = math.inf) -> None:
        self.deadline = deadline
        self._items = self._characters = 0
        self._open: set[int] = set()
        self.files: list[File] = []  # those in the result, whose text only names them

    def drain(self, items: Iterable[Any]) -> list[Any]:
        try:
            self._check_time()
            return [self._counted(each) for each in items]
        finally:
            if hasattr(items, "gi_frame"):
                items.close()  # type: ignore[attr-defined]

    async def drain_async(self, items: AsyncIterable[Any]) -> list[Any]:
        drained = []
        try:
            async for each in items:
                drained.append(self._counted(each))
                if len(drained) % 1000 == 0:  # a generator that never waits would hold up every other run
                    await asyncio.sleep(0)
        finally:
            if hasattr(items, "aclose"):
                await items.aclose()
        return drained

    def text(self, value: Any) -> str:
        if isinstance(value, bytes | bytearray | memoryview | File):
            value = self._binary(value)
        elif isinstance(value, Parts):
            value = "\n".join(each if isinstance(each, str) else self._binary(each) for each in value)
        elif value is not None and not isinstance(value, str):
            try:  # most results are plain already, and this is many times faster
                value = json.dumps(value, ensure_ascii=False)
            except (TypeError, ValueError):
                value = json.dumps(self._plain(value), ensure_ascii=False)
        _check_length(len(value or ""))
        # Providers refuse an empty message.
        return clean(value) if value and not value.isspace() else "(no output)"

    def _binary(self, value: bytes | bytearray | memoryview | File) -> str:
        if not isinstance(value, File) and not may_be_file(data := bytes(value)):
            return data.decode(errors="replace")
        try:
            file = value if isinstance(value, File) else File(data)
            require_few([*self.files, file])
        except UsageError as error:
            return f"[A file is not shown. {error}]"
        self.files.append(file)
        return str(file)

    def _counted(self, item: Any) -> Any:
        self._items += 1
        self._characters += len(item if isinstance(item, str | bytes) else repr(item) if _is_builtin(item) else "")
        _check_count(self._items)
        _check_length(self._characters)
        self._check_time()
        return item

    def _check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _plain(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in self._open:
            return "[circular]"
        self._open.add(id(value))
        try:
            if isinstance(value, list | tuple):
                return [self._plain(each) for each in value]
            if isinstance(value, Mapping):
                return self._named(list(value.items()))
            return self._plain(self._unpacked(value))
        finally:
            self._open.discard(id(value))

    def _named(self, pairs: list[tuple[Any, Any]]) -> Any:
        """Pairs stay pairs if a name comes twice, as a join's columns may."""
        plain = [(self._plain(key), self._plain(value)) for key, value in pairs]
        named = {key if isinstance(key, str) else json.dumps(key, ensure_ascii=False): value for key, value in plain}
        return named if len(named) == len(plain) else plain

    def _unpacked(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, bytes | bytearray | memoryview | File):
            return self._binary(value)
        if isinstance(value, Set):
            with suppress(TypeError):  # in order, so that equal results read alike in every process
                return sorted(value)
        if is_lazy(value):
            return self.drain(value)
        if not hasattr(kind, "__pydantic_serializer__"):
            if dataclasses.is_dataclass(kind):
                return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            if isinstance(getattr(value, "shape", None), tuple) and (cells := self._cells(value)) is not value:
                return cells
            if hasattr(kind, "_asdict"):  # SQLAlchemy's rows
                return value._asdict()
            if hasattr(kind, "keys") and hasattr(kind, "__getitem__") and not _has_text(value):  # sqlite3.Row
                keys = list(value.keys())
                is_unique = len({str(key).lower() for key in keys}) == len(keys)
                return self._named(list(zip(keys, [value[key] for key in keys] if is_unique else value, strict=True)))
        with suppress(PydanticSerializationError, TypeError, ValueError):  # a model, a date, an Enum and the like
            return to_jsonable_python(
                value, fallback=lambda each: self._other(each) if each is value else self._plain(each)
            )
        if hasattr(kind, "model_dump"):  # it may hold a file's bytes, which JSON cannot
            with suppress(PydanticSerializationError, TypeError, ValueError):
                return value.model_dump()
        return self._other(value)

    def _cells(self, value: Any) -> Any:
        """Of an array or a table, whose own text leaves out the middle."""
        _check_count(math.prod(value.shape))
        if hasattr(value, "iloc"):  # pandas
            return value.to_dict("split") if len(value.shape) == 2 else self._named(list(value.items()))
        if getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m"):  # times would become bare numbers
            value = value.astype(str)
        method = next((each for each in ("tolist", "to_dicts", "to_pylist", "to_list") if hasattr(value, each)), "")
        return getattr(value, method)() if method else value

    def _other(self, value: Any) -> Any:
        if _has_text(value):
            return str(value)
        if isinstance(value, Iterable):
            return self._plain(self.drain(value))
        if _ADDRESS.search(text := repr(value)):
            name = type(value).__name__
            raise InvalidResult(f"an object of type {name} shows no data. Return plain data, or give a formatter.")
        return text


def _is_builtin(value: Any) -> bool:
    return type(value) in (dict, list, tuple)


def _has_text(value: Any) -> bool:
    return any("__str__" in vars(each) for each in type(value).__mro__[:-1])


def _check_count(items: int) -> None:
    if items > MOST_ITEMS:
        raise InvalidResult(f"it has more than {MOST_ITEMS:,} items.")


def _check_length(characters: int) -> None:
    if characters > LONGEST_RESULT:
        raise InvalidResult(f"it is longer than {LONGEST_RESULT:,} characters.")
