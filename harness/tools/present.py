"""From what a tool returned to the text that the model reads: drained, checked, formatted and encoded."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.tools.failing import DeclaredFailure, FailureRule
from harness.tools.invoke import is_async
from harness.tools.signature import explain
from harness.tools.values import InvalidResult, OutOfTime, Reader, is_lazy


@dataclass
class Presenter:
    """Steps stay in the tool's thread, where a cursor must be read, until one of them has to be awaited."""

    reader: Reader
    returns: TypeAdapter[Any] | None
    validator: Callable[[Any], Any] | None
    formatter: Callable[[Any], Any] | None
    rule: FailureRule

    def present(self, returned: Any) -> str | Awaitable[str]:
        """Raises DeclaredFailure, InvalidResult, OutOfTime, or what the tool itself raises."""
        return _then(returned, self._presented)  # type: ignore[no-any-return]

    def _presented(self, value: Any) -> Any:
        if type(value) is str and not (self.returns or self.validator or self.formatter or self.rule.fails):
            with _as_invalid():
                return self.reader.text(value)
        return _then(_then(self._drained(value), self._checked), self._unless_failure)

    def _drained(self, value: Any) -> Any:
        if isinstance(value, AsyncIterable):
            return self.reader.drain_async(value)
        # A plain formatter may want the cursor itself, or only the start of an endless iterator.
        is_checked = self.returns or self.validator or callable(self.rule.fails)
        is_for_formatter = self.formatter and not (is_checked or is_async(self.formatter))
        return self.reader.drain(value) if is_lazy(value) and not is_for_formatter else value

    def _unless_failure(self, text: str) -> str:
        if self.rule.matches_text(text):
            raise DeclaredFailure(text)
        return text

    def _checked(self, value: Any) -> Any:
        if self.rule.matches_value(value):  # first, since the later steps expect the shape of a good result
            raise DeclaredFailure(str(value) if isinstance(value, Exception) else self.reader.text(value))
        with _as_invalid():
            value = self.returns.validate_python(value) if self.returns else value
            verdict = self.validator(value) if self.validator else None
            return _then(verdict, lambda verdict: self._formatted(value, verdict), _as_invalid)

    def _formatted(self, value: Any, verdict: Any) -> Any:
        if isinstance(verdict, Exception) or (isinstance(verdict, str) and verdict and not _is_part(verdict, value)):
            raise InvalidResult(str(verdict))
        if verdict is not None and not verdict:
            raise InvalidResult("its validator rejected it.")
        shown = self.formatter(value) if self.formatter else value
        shown = self.reader.drain_async(shown) if isinstance(shown, AsyncIterable) else shown
        return _then(shown, self.reader.text, _as_invalid)


def _is_part(verdict: str, value: Any) -> bool:
    """`str.strip` or `lambda row: row["id"]` gives back some of the result, which is no complaint."""
    if isinstance(value, str):
        return verdict.strip() == value.strip()
    parts = value.values() if isinstance(value, dict) else getattr(value, "__dict__", {}).values()
    return any(each is verdict for each in (value if isinstance(value, list | tuple) else parts))


def _then(value: Any, step: Callable[[Any], Any], around: Callable[[], Any] = nullcontext) -> Any:
    async def later() -> Any:
        with around():
            following = _then(await value, step)
            return await following if inspect.isawaitable(following) else following

    return later() if inspect.isawaitable(value) else step(value)


@contextmanager
def _as_invalid() -> Iterator[None]:
    try:
        yield
    except (InvalidResult, OutOfTime):
        raise
    except ValidationError as error:
        raise InvalidResult(explain(error)) from error
    except Exception as error:
        raise InvalidResult(f"{type(error).__name__}: {error}") from error
