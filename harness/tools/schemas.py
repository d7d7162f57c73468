"""JSON schemas: loose ones made standard, and standard ones in the forms that providers accept."""

import json
import math
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from pydantic_core import to_jsonable_python

from harness_telemetry.redaction import clean_all

Schema = dict[str, Any]

_SPELLINGS = {
    "object": ("dict", "map", "hashmap"),
    "array": ("list", "tuple", "set", "arraylist"),
    "string": ("str", "char", "text"),
    "number": ("float", "double"),
    "integer": ("int", "long"),
    "boolean": ("bool",),
    "null": ("none",),
}
_TYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
_PYTHON_TYPES = {dict: "object", list: "array", str: "string", float: "number", int: "integer", bool: "boolean"}
_HOLD_ONE = ("items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else")
_HOLD_A_LIST = ("prefixItems", "anyOf", "oneOf", "allOf")
_HOLD_NAMED = ("properties", "patternProperties", "$defs", "definitions")


def standard(given: Any) -> Schema:
    """An object's schema. What cannot be understood is left out, and so rules nothing out."""
    root = to_jsonable_python(clean_all(given), fallback=str) if isinstance(given, dict) else {}
    schema = _rewritten(root, lambda each: _standard(each, root))
    return {"type": "object", "properties": {}, **schema} | {"type": "object"}


def for_providers(schema: Schema) -> Schema:
    return dict(_rewritten(schema, _with_plain_arrays))


def simplified(schema: Schema) -> Schema:
    """Without the keywords of Pydantic's that Gemini is reported to refuse, where another says as much."""
    return dict(_rewritten(schema, _simplified))


def target_of(reference: Any, root: Schema) -> Schema | None:
    """None unless it points into the schema itself."""
    if not (isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))):
        return None
    found: Any = root
    for part in reference.split("/")[1:]:
        within = {str(index): each for index, each in enumerate(found)} if isinstance(found, list) else found
        found = within.get(unquote(part).replace("~1", "/").replace("~0", "~")) if isinstance(within, dict) else None
    return found if isinstance(found, dict) else None


def types_of(schema: Schema) -> list[str]:
    named = schema.get("type", [])
    return named if isinstance(named, list) else [named]


def type_of(value: Any) -> str:
    return _PYTHON_TYPES.get(type(value), "null")


def has_type(value: Any, types: list[str]) -> bool:
    kind = "integer" if isinstance(value, float) and value.is_integer() else type_of(value)
    return not types or kind in types or (kind == "integer" and "number" in types)


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    if not isinstance(schema, dict):
        return schema if isinstance(schema, bool) else change({"type": schema}) if isinstance(schema, str) else {}
    schema = change(dict(schema))
    for key, value in schema.items():
        if key in _HOLD_ONE:
            schema[key] = _rewritten(value, change)
        elif key in _HOLD_A_LIST:
            schema[key] = [_rewritten(each, change) for each in value]
        elif key in _HOLD_NAMED:
            schema[key] = {name: _rewritten(each, change) for name, each in value.items()}
    return schema


def _standard(schema: Schema, root: Schema) -> Schema:
    if isinstance(schema.get("items"), list):  # a tuple, in older drafts
        schema["prefixItems"] = schema.pop("items")
    kinds: dict[str, type] = dict.fromkeys((*_HOLD_A_LIST, "required", "enum"), list)
    kinds |= dict.fromkeys(_HOLD_NAMED, dict) | {"description": str}
    schema = {
        key: value
        for key, value in schema.items()
        if isinstance(value, kinds.get(key, object))
        and not (isinstance(value, float) and not math.isfinite(value))
        and not (key in (*_HOLD_A_LIST, "enum") and not value)
        and not (key in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool))
        and not (key == "$ref" and target_of(value, root) is None)
        and key not in ("$schema", "$id")
    }
    types = [_TYPES.get(str(each).lower(), "") for each in types_of(schema)]
    if not all(types) or not types:  # such as "any"
        schema.pop("type", None)
    else:
        schema["type"] = list(dict.fromkeys(types)) if isinstance(schema["type"], list) else types[0]
    if "enum" in schema and not any(has_type(each, types_of(schema)) for each in schema["enum"]):
        choices = schema.pop("enum")  # no value could pass
        if "array" in types and isinstance(schema.get("items", {}), dict):
            schema["items"] = {"enum": choices, **schema.get("items", {})}
    properties = schema.get("properties", {})
    marked = [name for name, each in properties.items() if isinstance(each, dict) and each.get("required") is True]
    if marked or "required" in schema:
        schema["required"] = list(dict.fromkeys(map(str, (*schema.get("required", ()), *marked))))
    return schema


def _with_plain_arrays(schema: Schema) -> Schema:
    """OpenAI and Gemini refuse an array without `items`, and Gemini refuses `prefixItems`."""
    if places := schema.pop("prefixItems", None):
        rest = [schema["items"]] if isinstance(schema.get("items"), dict) else []
        kinds = list({json.dumps(each): each for each in (*places, *rest)}.values())
        schema["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        if len(kinds) > 1:
            order = ", ".join(map(_in_words, places))
            schema["description"] = f"{schema.get('description', '')} In this order: {order}.".strip()
    if "array" in types_of(schema) and not isinstance(schema.get("items"), dict):
        schema["items"] = {}
    return schema


def _in_words(schema: Any) -> str:
    schema = schema if isinstance(schema, dict) else {}
    kind = " or ".join(types_of(schema) or map(_in_words, schema.get("anyOf", ())))
    kind = kind or schema.get("$ref", "any").rpartition("/")[2]
    return f"{schema['title']} ({kind})" if "title" in schema else kind


def _simplified(schema: Schema) -> Schema:
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "oneOf" in schema and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
    return {key: value for key, value in schema.items() if key not in ("discriminator", "uniqueItems")}
