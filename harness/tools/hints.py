"""Reads type hints: which ones stand for the harness's context, and which Pydantic needs in another form."""

import dataclasses
import inspect
import sys
import typing
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Final, Union, get_args, get_origin, get_type_hints

import typing_extensions

from harness.tools.context import ToolContext

_CONTEXT_FIELDS = [each.name for each in dataclasses.fields(ToolContext)]


def resolved(annotation: Any, source: Any) -> Any:
    """One hint at a time, so that one which the model never meets may be imported only for type checkers."""
    if annotation is inspect.Parameter.empty:
        return Any
    scope = getattr(source, "__globals__", None) or getattr(inspect.getmodule(source), "__dict__", {})
    missing = {} if "ToolContext" in scope else {"ToolContext": ToolContext}
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    return get_type_hints(holder, scope, missing, include_extras=True)["hint"]


def context_type(hint: Any) -> type[ToolContext] | None:
    origin = get_origin(hint)
    if isinstance(kind := origin or hint, type) and issubclass(kind, ToolContext):
        return kind
    if origin in (Annotated, Final, Union, UnionType):
        inner = get_args(hint)[: 1 if origin is Annotated else None]
    else:  # NewType, a `type` statement, TypeVar
        inner = tuple(filter(None, (getattr(hint, name, None) for name in ("__supertype__", "__value__", "__bound__"))))
    return next(filter(None, map(context_type, inner)), None)


def deps_type(hint: Any) -> Any:
    """The `Deps` of a `ToolContext[Deps]`, wherever in the hint that is. None if it does not say."""
    if get_origin(hint) is ToolContext:
        return None if (found := get_args(hint)[0]) is Any else found
    return next(filter(None, map(deps_type, get_args(hint))), None)


def context_as(kind: type[ToolContext], context: ToolContext) -> ToolContext:
    return context if isinstance(context, kind) else kind(**{name: getattr(context, name) for name in _CONTEXT_FIELDS})


def check_fillable(kind: type[ToolContext]) -> None:
    """Raises TypeError for a subclass that needs more than the harness knows."""
    if kind.__module__ != ToolContext.__module__:
        try:
            inspect.signature(kind).bind(**dict.fromkeys(_CONTEXT_FIELDS))
        except TypeError as error:
            raise TypeError(f"the harness cannot fill in {kind.__name__} ({error})") from None


def holds_context(core_schema: Any) -> bool:
    left, seen = [core_schema], set()
    while left:
        each = left.pop()
        if isinstance(each, type) and issubclass(each, ToolContext):
            return True
        if isinstance(each, dict | list | tuple) and id(each) not in seen:
            seen.add(id(each))
            left += each.values() if isinstance(each, dict) else each
    return False


def unpacked(annotation: Any, source: Any) -> Any:
    """The TypedDict of `**kwargs: Unpack[...]`, or None."""
    hint = resolved(annotation, source) if isinstance(annotation, str) and "Unpack[" in annotation else annotation
    is_unpack = get_origin(hint) in (typing.Unpack, typing_extensions.Unpack)
    return resolved(get_args(hint)[0], source) if is_unpack else None


def keys_of(typed_dict: Any) -> dict[str, tuple[Any, bool]]:
    """Each key's hint, and whether it is required. `__required_keys__` is wrong where hints are strings."""
    keys = {}
    for name, hint in get_type_hints(typed_dict, include_extras=True).items():
        origin, is_required = get_origin(hint), name in typed_dict.__required_keys__
        if origin in (typing.Required, typing.NotRequired):
            hint, is_required = get_args(hint)[0], origin is typing.Required
        keys[name] = hint, is_required
    return keys


def for_pydantic(hint: Any) -> Any:
    """Before Python 3.12, Pydantic refuses `typing.TypedDict`, and takes that of typing_extensions."""
    if sys.version_info >= (3, 12):
        return hint
    if typing.is_typeddict(hint):
        marks: Any = {True: typing.Required, False: typing.NotRequired}
        keys = {name: marks[is_required][for_pydantic(each)] for name, (each, is_required) in keys_of(hint).items()}
        declare: Any = typing_extensions.TypedDict
        twin = declare(hint.__name__, keys)
        twin.__doc__, twin.__wrapped__ = hint.__doc__, hint
        return twin
    old = get_args(hint)
    new = tuple(map(for_pydantic, old))
    if all(one is other for one, other in zip(old, new, strict=True)):
        return hint
    origin: Any = Union if get_origin(hint) is UnionType else get_origin(hint)
    return origin[new if len(new) > 1 else new[0]]
