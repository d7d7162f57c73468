"""A function as a tool."""

import functools
import inspect
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from harness.errors import ToolError, UsageError, suggest
from harness.tools import results
from harness.tools.context import ActiveCall
from harness.tools.invoke import invoke, is_async
from harness.tools.results import Attempt
from harness.tools.signature import GivenSchema, Signature, explain
from harness_telemetry.messages import ToolSpec
from harness_telemetry.redaction import clean

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Options(TypedDict, total=False):
    name: str | None
    description: str | None
    parameters: dict[str, Any] | None
    idempotent: bool
    approval: bool | Callable[..., Any]
    timeout: float | None
    generating: bool
    polling: bool
    threaded: bool
    formatter: Callable[[Any], Any] | None
    max_result_tokens: int | None
    examples: Sequence[Mapping[str, Any] | str]
    fallback: Callable[..., Any] | str | None
    returns: Any
    validator: Callable[[Any], Any] | None


class Tool:
    """Made by `tool`. It can still be called as the function that it wraps."""

    function: Callable[..., Any]
    options: Options

    def __init__(self, function: Callable[..., Any], **options: Unpack[Options]) -> None:
        if isinstance(function, Tool):
            options, function = function.options | options, function.function
        if not callable(function):
            raise UsageError(f"A tool must be a function, and {function!r} is not.")
        functools.update_wrapper(self, function, updated=())
        self.function, self.options = function, options
        self.name = options.get("name") or getattr(function, "__name__", type(function).__name__)
        _check(self.name, options)
        schema, fallback = options.get("parameters"), options.get("fallback")
        self._signature = Signature(function, self.name) if schema is None else GivenSchema(schema)
        self._threaded = options.get("threaded", True) and not is_async(function)
        self._returns = _adapter(self.name, options.get("returns"))
        self.fallback = tool(fallback) if callable(fallback) else fallback
        self.spec = ToolSpec(
            self.name,
            clean(options.get("description") or self._signature.description),
            self._signature.schema,
            idempotent=options.get("idempotent", False),
            polling=options.get("polling", False),
            max_result_tokens=options.get("max_result_tokens"),
            examples=tuple(map(results.as_text, options.get("examples", ()))),
        )
        if not self.spec.description:
            warnings.warn(f"The tool {self.name} has no description: give it a docstring.", stacklevel=3)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool":
        """So that `@tool` works on a method."""
        return self if instance is None else Tool(self.function.__get__(instance, owner), **self.options)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def objection(self, arguments: str, context: ActiveCall) -> str:
        """Why these arguments cannot be used, if they cannot."""
        try:
            self._signature.bind(arguments, context)
        except ValidationError as error:
            return _misnamed(error, self.spec) or f"{explain(error)}."
        except Exception as error:  # from a validator of the user's own
            return f"{type(error).__name__}: {error}."
        return ""

    def needs_approval(self, arguments: str, context: ActiveCall) -> bool:
        rule = self.options.get("approval", False)
        if not rule or self.objection(arguments, context):
            return False
        try:
            positional, named = self._signature.bind(arguments, context)
            return not callable(rule) or bool(rule(*positional, **_those_taken_by(rule, named)))
        except Exception:  # a broken rule must not let a call through
            return True

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        positional, named = self._signature.bind(arguments, context)
        returned = await invoke(lambda: self.function(*positional, **named), self._threaded, seconds)
        if returned is None:
            return results.timed_out(self.name, seconds, writes=not self.spec.idempotent)
        if isinstance(returned.crash, ToolError):
            return Attempt("refused", f"Refused: {clean(str(returned.crash))}")
        if returned.crash is not None:
            return results.crashed(self.name, returned.crash, arguments)
        try:
            return self._present(returned.value, formats)
        except ValidationError as error:
            return results.invalid_result(self.name, explain(error))
        except Exception as error:
            return results.invalid_result(self.name, f"{type(error).__name__}: {error}")

    def _present(self, value: Any, formats: bool) -> Attempt:
        if self._returns:
            value = self._returns.validate_python(value)
        validator, formatter = self.options.get("validator"), self.options.get("formatter")
        if validator and (verdict := validator(value)) is not None and not verdict:
            return results.invalid_result(self.name, "its validator rejected it.")
        text = results.as_text(formatter(value) if formatter and formats else value)
        if len(text) > results.LONGEST_RESULT:
            return results.invalid_result(self.name, f"it is longer than {results.LONGEST_RESULT:,} characters.")
        return Attempt("ok", text)


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Declare a tool, as `@tool`, `@tool(...)` or `tool(function, ...)`. docs/tools.md explains the options."""
    if function is None:
        return lambda function: Tool(function, **options)
    return function if isinstance(function, Tool) and not options else Tool(function, **options)


def _check(name: str, options: Options) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(f"A tool's name is 1 to 64 letters, digits, _ or -, and {name!r} is not. Give name=.")
    if unknown := options.keys() - Options.__annotations__.keys():
        key = min(unknown)
        raise UsageError(f"A tool has no option {key!r}. {suggest(key, Options.__annotations__)}")
    for key, value in (("timeout", options.get("timeout")), ("max_result_tokens", options.get("max_result_tokens"))):
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"The {key} of the tool {name} must be a number above 0, not {value!r}.")
    if is_async(options.get("approval")):
        raise UsageError(f"The approval rule of the tool {name} must be a plain function, not an async one.")
    if isinstance(options.get("examples"), str | Mapping):
        raise UsageError(f"The examples of the tool {name} must be a list.")


def _misnamed(error: ValidationError, spec: ToolSpec) -> str:
    """In plain words: a small model that reads "Extra inputs are not permitted" makes the same call again."""
    unknown = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden" and len(each["loc"]) == 1]
    if not unknown:
        return ""
    names = ", ".join(f'"{name}"' for name in spec.parameters.get("properties", ()))
    takes = f"Its parameters are: {names}." if names else "It takes none."
    return f'It has no parameter "{unknown[0][0]}". {takes}'


def _those_taken_by(rule: Callable[..., Any], named: dict[str, Any]) -> dict[str, Any]:
    taken = inspect.signature(rule).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    return {name: value for name, value in named.items() if takes_all or name in taken}


def _adapter(name: str, returns: Any) -> TypeAdapter[Any] | None:
    try:
        return None if returns is None else TypeAdapter(returns)
    except PydanticUserError as error:
        raise UsageError(f"The result type of the tool {name} is not one that Pydantic can check.") from error
