"""A function as a tool."""

import functools
import inspect
import json
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack, overload

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from harness.errors import ToolError, UsageError, suggest
from harness.tools import results
from harness.tools.context import ActiveCall
from harness.tools.failing import DeclaredFailure, Fails, FailureRule, check_fails
from harness.tools.given import GivenSchema, Mismatch
from harness.tools.invoke import invoke, is_async
from harness.tools.layers import layers_of, name_of
from harness.tools.names import UNNAMED_PARTIAL, wire_name
from harness.tools.present import Presenter
from harness.tools.repair import repaired
from harness.tools.results import Attempt
from harness.tools.signature import Signature, explain
from harness.tools.values import InvalidResult, OutOfTime, Reader
from harness_telemetry.messages import ToolSpec
from harness_telemetry.redaction import clean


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
    fails: Fails | None


class Tool:
    """Made by `tool`. It can still be called as the function that it wraps."""

    function: Callable[..., Any]
    options: Options
    alias = ""  # another name that calls may use
    deps_type: Any = None  # as its `ToolContext[...]` declares it

    def __init__(self, function: Callable[..., Any], **options: Unpack[Options]) -> None:
        if isinstance(function, Tool):
            options, function = function.options | options, function.function
        if not callable(function):
            raise UsageError(f"A tool must be a function, and {function!r} is not.")
        is_partial = isinstance(function, functools.partial)
        if is_partial and not (options.get("name") or hasattr(function, "__name__")):
            self.alias = UNNAMED_PARTIAL
        if is_partial and (inner := next((each for each in layers_of(function) if isinstance(each, Tool)), None)):
            options = inner.options | options  # fixing an argument must not shed the tool's approval
        functools.update_wrapper(self, function, updated=())
        self.function, self.options = function, options
        self.declared_name = options.get("name") or name_of(function)
        if self.declared_name == "<lambda>" and self.alias:
            self.declared_name = self.alias
        _check(self.declared_name, options)
        self.name = wire_name(self.declared_name)
        schema, fallback = options.get("parameters"), options.get("fallback")
        self._signature = Signature(function, self.name) if schema is None else GivenSchema(function, dict(schema))
        self.deps_type = self._signature.deps_type if isinstance(self._signature, Signature) else None
        self._threaded = options.get("threaded", True) and not is_async(function)
        self._returns = _adapter(self.name, options.get("returns"))
        self.fallback: Tool | str | None = tool(fallback) if callable(fallback) else fallback and clean(fallback)
        self.spec = ToolSpec(
            self.name,
            clean(options.get("description") or self._signature.description),
            self._signature.schema,
            idempotent=options.get("idempotent", False),
            polling=options.get("polling", False),
            max_result_tokens=options.get("max_result_tokens"),
            examples=tuple(map(Reader().text, options.get("examples", ()))),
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
        except Mismatch as error:
            return str(error)
        except Exception as error:  # from a validator of the user's own
            return f"{type(error).__name__}: {error}."
        return ""

    def repairs(self, arguments: str) -> int:
        """How many of these arguments are used in another JSON type than they came in."""
        signature = vars(self).get("_signature")  # a tool that plays results back has none
        return len(repaired(json.loads(arguments), signature.exact)[1]) if signature else 0

    def needs_approval(self, arguments: str, context: ActiveCall) -> bool:
        rule = self.options.get("approval", False)
        if not rule or self.objection(arguments, context):
            return False
        try:
            positional, named = self._signature.bind(arguments, context)
            if not callable(rule):
                return True
            verdict = rule(*positional, **_those_taken_by(rule, self._signature.fixed | named, len(positional)))
            if inspect.isawaitable(verdict):
                if inspect.iscoroutine(verdict):
                    verdict.close()
                warnings.warn(
                    f"The approval rule of {self.name} gave an awaitable, so approval is asked.", stacklevel=1
                )
            return bool(verdict)
        except Exception:  # a broken rule must not let a call through
            return True

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        positional, named = self._signature.bind(arguments, context)
        reader, formatter = Reader(time.monotonic() + seconds), self.options.get("formatter") if formats else None
        rule = FailureRule(self.name, self.options.get("fails"))
        present = Presenter(reader, self._returns, self.options.get("validator"), formatter, rule).present
        began, took = time.monotonic(), []

        def call() -> Any:
            value = self.function(*positional, **named)
            took.append(time.monotonic() - began)
            return present(value)

        try:
            returned = await invoke(call, self._threaded, seconds)
        finally:
            reader.deadline = 0
        if returned is None or isinstance(returned.crash, OutOfTime):
            timeout = results.timed_out(self.name, seconds, writes=not self.spec.idempotent)
            return timeout if took else replace(timeout, late=took)
        if isinstance(returned.crash, InvalidResult):
            return results.invalid_result(self.name, str(returned.crash))
        if isinstance(returned.crash, DeclaredFailure):
            return results.declared_failure(self.name, str(returned.crash))
        if isinstance(returned.crash, ToolError):
            if rule.matches_value(returned.crash) or rule.matches_text(str(returned.crash)):
                return results.declared_failure(self.name, str(returned.crash))
            return Attempt("refused", f"Refused: {clean(str(returned.crash))}", note=rule.note)
        if returned.crash is not None:
            return results.crashed(self.name, returned.crash, arguments)
        return Attempt("ok", returned.value, note=rule.note, files=tuple(reader.files))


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
    if not isinstance(name, str) or not name.strip() or name == "<lambda>":
        raise UsageError(f"A tool needs a name, and {name!r} is none. Give name=.")
    if not isinstance(options.get("parameters"), Mapping | None):
        raise UsageError(f"The parameters of the tool {name} must be a JSON schema, as a dict.")
    if not (callable(fallback := options.get("fallback")) or isinstance(fallback, str | None)):
        raise UsageError(f"The fallback of the tool {name} must be a tool or text.")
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
    check_fails(f"the tool {name}", options.get("fails"))


def _misnamed(error: ValidationError, spec: ToolSpec) -> str:
    """In plain words: a small model that reads "Extra inputs are not permitted" makes the same call again."""
    unknown = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden" and len(each["loc"]) == 1]
    if not unknown:
        return ""
    names = ", ".join(f'"{name}"' for name in spec.parameters.get("properties", ()))
    takes = f"Its parameters are: {names}." if names else "It takes none."
    return f'It has no parameter "{unknown[0][0]}". {takes}'


def _those_taken_by(rule: Callable[..., Any], named: dict[str, Any], positional: int) -> dict[str, Any]:
    taken = inspect.signature(rule).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    filled = [name for name in list(taken)[:positional] if taken[name].kind == inspect.Parameter.POSITIONAL_OR_KEYWORD]
    return {name: value for name, value in named.items() if (takes_all or name in taken) and name not in filled}


def _adapter(name: str, returns: Any) -> TypeAdapter[Any] | None:
    try:
        return None if returns is None else TypeAdapter(returns)
    except PydanticUserError as error:
        raise UsageError(f"The result type of the tool {name} is not one that Pydantic can check.") from error
