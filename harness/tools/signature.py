"""From a function's hints and docstring to a JSON schema, and from a call's JSON back to its arguments."""

import functools
import inspect
import json
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from harness.errors import UsageError
from harness.tools.context import ToolContext

Bound = tuple[list[Any], dict[str, Any]]


class _WithoutTitles(GenerateJsonSchema):
    """Titles repeat the names, and are paid for on every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        source = _source(function)
        docstring = docstring_parser.parse(inspect.getdoc(source) or "")
        self.description = (docstring.description or "").strip()
        try:
            hints = get_type_hints(source, include_extras=True)
            parameters = inspect.signature(function).parameters.values()
            self._parameters = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
            self._contexts = {each.name for each in self._parameters if hints.get(each.name) is ToolContext}
            self._asked = [each for each in self._parameters if each.name not in self._contexts]
            only = hints.get(self._asked[0].name) if len(self._asked) == 1 else None
            self._is_whole = isinstance(only, type) and issubclass(only, BaseModel)
            notes = {each.arg_name: each.description for each in docstring.params}
            self._model: type[BaseModel] = only if only and self._is_whole else _model(self._asked, hints, notes)
            self.schema = _schema(self._model)
            if self._is_whole:
                self.description = self.description or self._model.__doc__ or ""
        except (NameError, TypeError, ValueError, PydanticUserError) as error:
            reason = str(error).split("\n")[0].split(". Set")[0]
            raise UsageError(f"The parameters of the tool {name} cannot be given as JSON: {reason}.") from error

    def bind(self, arguments: str, context: ToolContext) -> Bound:
        """Raises ValidationError."""
        parsed = self._model.model_validate_json(arguments)
        if self._is_whole:
            values: dict[str, Any] = {self._asked[0].name: parsed}
        else:
            values = {each.name: getattr(parsed, f"p{index}") for index, each in enumerate(self._asked)}
        values |= dict.fromkeys(self._contexts, context)
        return [values.pop(each.name) for each in self._parameters if each.kind == each.POSITIONAL_ONLY], values


class GivenSchema:
    """For a tool that brings its own schema and checks its own arguments, which it gets as one dict."""

    description = ""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = {"type": "object", "properties": {}, **schema}

    def bind(self, arguments: str, context: ToolContext) -> Bound:
        return [json.loads(arguments)], {}


def explain(error: ValidationError) -> str:
    faults = error.errors(include_url=False)[:10]
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'the value'}: {each['msg']}" for each in faults)


def _source(function: Any) -> Any:
    """What holds the hints and the docstring."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if inspect.isroutine(function) or inspect.isclass(function) else function.__call__


def _model(parameters: list[Parameter], hints: dict[str, Any], notes: dict[str, str | None]) -> type[BaseModel]:
    # Fields are numbered and aliased, because Pydantic reserves names that a parameter may have.
    fields: dict[str, Any] = {}
    for index, each in enumerate(parameters):
        note = Field(description=notes[each.name]) if notes.get(each.name) else Field()
        hint = Annotated[hints.get(each.name, Any), note, Field(alias=each.name)]  # type: ignore[valid-type]
        fields[f"p{index}"] = (hint, ... if each.default is each.empty else each.default)
    return create_model("Arguments", __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_WithoutTitles)
    if "$ref" in schema:  # a recursive model; providers want an object at the top
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    for each in (schema, *schema.get("$defs", {}).values()):
        each.pop("title", None)
    return {key: value for key, value in schema.items() if key not in ("description", "additionalProperties")}
