"""From a function's hints and docstring to a JSON schema, and from a call's JSON back to its arguments."""

import json
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, RootModel, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from harness.errors import UsageError
from harness.tools import hints
from harness.tools.context import ToolContext
from harness.tools.descriptions import note_in, notes_on_fields, read_docstring
from harness.tools.layers import code_of, docstring_of, fixed_arguments, signature_of
from harness.tools.repair import repaired
from harness.tools.schemas import Schema, for_providers, simplified, standard
from harness_telemetry.redaction import clean

Bound = tuple[list[Any], dict[str, Any]]

_LEFT_OUT = object()  # the default of a key that **kwargs need not hold


class _Described(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        """Titles repeat the names, and are paid for on every request."""
        return False

    def model_schema(self, schema: Any) -> Schema:
        return _with_notes(super().model_schema(schema), notes_on_fields(schema["cls"]))

    def dataclass_schema(self, schema: Any) -> Schema:
        return _with_notes(super().dataclass_schema(schema), notes_on_fields(schema["cls"]))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return _with_notes(super().typed_dict_schema(schema), notes_on_fields(schema.get("cls", dict)))


class Signature:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.description, notes = read_docstring(docstring_of(function))
        try:
            self.fixed = fixed_arguments(function)
            self._parameters = list(_parameters(function, self.fixed, notes))
            kinds = {each.name: hints.context_type(each.annotation) for each in self._parameters}
            self._contexts = {name: kind for name, kind in kinds.items() if kind}
            declared = (hints.deps_type(each.annotation) for each in self._parameters if each.name in self._contexts)
            self.deps_type = next(filter(None, declared), None)
            self._asked = [each for each in self._parameters if each.name not in self._contexts]
            whole = _whole_model(self._asked)
            self._is_whole, self._model = bool(whole), whole or _model(self._asked, notes)
            self.exact = standard(_with_notes(_schema(self._model), notes))
            self.schema = for_providers(simplified(self.exact))
            self.description = self.description or (whole and whole.__doc__) or ""
            for kind in self._contexts.values():
                hints.check_fillable(kind)
        except (NameError, AttributeError, TypeError, ValueError, RecursionError, PydanticUserError) as error:
            reason = clean(str(error)).split("\n")[0].split(". Set")[0]
            raise UsageError(f"The parameters of the tool {name} cannot be given as JSON: {reason}.") from error
        if hints.holds_context(self._model.__pydantic_core_schema__):
            raise UsageError(
                f"A parameter of the tool {name} has a ToolContext inside it, which the model could then set."
                " Make the ToolContext a parameter of its own."
            )

    def bind(self, arguments: str, context: ToolContext) -> Bound:
        """Raises ValidationError."""
        parsed = self._parse(arguments)
        if self._is_whole:
            values: dict[str, Any] = {self._asked[0].name: parsed}
        else:
            values = {each.name: getattr(parsed, f"p{index}") for index, each in enumerate(self._asked)}
            values = {name: value for name, value in values.items() if value is not _LEFT_OUT}
        values |= {name: hints.context_as(kind, context) for name, kind in self._contexts.items()}
        return [values.pop(each.name) for each in self._parameters if each.kind == each.POSITIONAL_ONLY], values

    def _parse(self, arguments: str) -> BaseModel:
        """Only what Pydantic refuses is repaired here, since a validator of the user's own may read it better."""
        try:
            return self._model.model_validate_json(arguments)
        except ValidationError as error:
            given = json.loads(arguments)
            mended, changed = repaired(given, self.exact)
            if not (changed := changed & {each["loc"][0] for each in error.errors() if each["loc"]}):
                raise
        kept = {name: value for name, value in given.items() if name not in changed}
        return self._model.model_validate_json(json.dumps(mended | kept))


def explain(error: ValidationError) -> str:
    faults = error.errors(include_url=False)[:10]
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'the value'}: {each['msg']}" for each in faults)


def _parameters(function: Any, fixed: dict[str, Any], notes: dict[str, str]) -> Iterator[Parameter]:
    """Those that are still open, with their hints resolved. Adds to `notes` what a TypedDict says of its keys."""
    source = code_of(function)
    for each in signature_of(function).parameters.values():
        if each.kind == each.VAR_KEYWORD and (keys := hints.unpacked(each.annotation, source)):
            notes |= notes_on_fields(keys)
            for name, (hint, is_required) in hints.keys_of(keys).items():
                if name not in fixed:
                    default = each.empty if is_required else _LEFT_OUT
                    yield Parameter(name, each.KEYWORD_ONLY, default=default, annotation=hint)
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in fixed:
            yield each.replace(annotation=hints.resolved(each.annotation, source))


def _whole_model(asked: list[Parameter]) -> type[BaseModel] | None:
    """The one Pydantic parameter, if it is an object, as providers want at the top."""
    only = asked[0].annotation if len(asked) == 1 else None
    if not (isinstance(only, type) and issubclass(only, BaseModel)):
        return None
    return None if issubclass(only, RootModel) and _schema(only).get("type") != "object" else only


def _model(parameters: list[Parameter], notes: dict[str, str]) -> type[BaseModel]:
    # Fields are numbered and aliased, because Pydantic reserves names that a parameter may have.
    fields: dict[str, Any] = {}
    for index, each in enumerate(parameters):
        said = note_in(each.annotation) or notes.get(each.name)
        note = Field(description=clean(said)) if said else Field()
        hint = Annotated[hints.for_pydantic(each.annotation), note, Field(alias=each.name)]  # type: ignore[valid-type]
        default = Field(default_factory=lambda: _LEFT_OUT) if each.default is _LEFT_OUT else each.default
        fields[f"p{index}"] = (hint, ... if default is each.empty else default)
    return create_model("Arguments", __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)


def _with_notes(schema: Schema, notes: dict[str, str]) -> Schema:
    for name, each in schema.get("properties", {}).items():
        if name in notes and isinstance(each, dict):
            each.setdefault("description", notes[name])
    return schema


def _schema(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema(schema_generator=_Described)
    if "$ref" in schema:  # a recursive model; providers want an object at the top
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    for each in (schema, *schema.get("$defs", {}).values()):
        each.pop("title", None)
    return {key: value for key, value in schema.items() if key not in ("description", "additionalProperties")}
