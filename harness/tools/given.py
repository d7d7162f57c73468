"""A tool that brings its own schema, and gets its arguments as one dict."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from harness.tools.context import ToolContext
from harness.tools.descriptions import read_docstring
from harness.tools.layers import docstring_of
from harness.tools.repair import repaired
from harness.tools.schemas import for_providers, standard
from harness.tools.signature import Bound
from harness_telemetry.lazy import lazy


class Mismatch(Exception):
    """Says what the model must correct."""


class GivenSchema:
    def __init__(self, function: Callable[..., Any], schema: dict[str, Any]) -> None:
        self.description, _ = read_docstring(docstring_of(function))
        self.fixed: dict[str, Any] = {}
        self.exact = standard(schema)
        self.schema = for_providers(self.exact)

    def bind(self, arguments: str, context: ToolContext) -> Bound:
        """Raises Mismatch."""
        given, _ = repaired(json.loads(arguments), self.exact)
        missing = [f'"{name}"' for name in self.exact.get("required", ()) if name not in given]
        faults = [f"It needs {', '.join(missing)}."] if missing else []
        errors = (each for each in self._validator.iter_errors(given) if each.path or each.validator != "required")
        if faults := faults + list(map(_in_words, islice(errors, 10))):
            raise Mismatch(" ".join(faults))
        return [given], {}

    @lazy
    def _validator(self) -> Any:
        from referencing import Registry

        return _tolerant_validator()(self.exact, registry=Registry())  # the default one fetches remote references


def _in_words(error: Any) -> str:
    message = error.message if len(error.message) <= 600 else f"{error.message[:100]}…{error.message[-500:]}"
    return f"{'.'.join(map(str, error.path)) or 'The arguments'}: {message}."


@cache
def _tolerant_validator() -> Any:
    """A keyword that cannot be applied, such as a pattern in another dialect, is not the model's mistake."""
    from jsonschema import Draft202012Validator, validators

    def tolerant(check: Callable[..., Any]) -> Callable[..., Iterator[Any]]:
        def apply(validator: Any, wanted: Any, value: Any, schema: dict[str, Any]) -> Iterator[Any]:
            if value is not None or schema.get("nullable") is not True:  # OpenAPI's way to allow null
                with suppress(Exception):
                    yield from check(validator, wanted, value, schema) or ()

        return apply

    keywords = {name: tolerant(check) for name, check in Draft202012Validator.VALIDATORS.items()}
    return validators.extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]
