"""Gives `deps` that came as JSON, from a queue, a suite or a flag, the type that the tools declare."""

from collections.abc import Mapping
from functools import lru_cache
from types import NoneType, UnionType
from typing import Any, Union, cast, get_args, get_origin

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from harness.errors import UsageError
from harness.tools.signature import explain


def typed(deps: Any, kind: Any) -> Any:
    if type(deps) is not dict:
        return deps
    if get_origin(kind) in (Union, UnionType) and len(classes := set(get_args(kind)) - {NoneType}) == 1:
        (kind,) = classes  # of `Customer | None`
    if not isinstance(kind, type) or issubclass(kind, Mapping):
        return deps
    try:
        return _adapter(cast(Any, kind)).validate_python((deps,))[0]
    except ValidationError as error:
        raise UsageError(f"The deps are no {kind.__name__}: {explain(error).replace('0.', '')}.") from None
    except PydanticUserError:
        raise UsageError(f"A {kind.__name__} cannot be made from JSON. Give the deps as such an object.") from None


@lru_cache(maxsize=100)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """In a tuple, since Pydantic takes no settings for a dataclass itself, and one may have a client as a default."""
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))
