"""Finds a spoilt object that passed as another member of a union, which merely ignored its fields."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel

Schema = dict[str, Any]


def swallowed(given: Any, value: Any, schemas: list[Any], definitions: Schema, place: str = "") -> Iterator[str]:
    """What to tell the model. `given` is its JSON, and `value` what that was validated into by one of `schemas`."""
    value = value.root if isinstance(value, RootModel) else value
    if not isinstance(given, list | dict):
        return
    members = list(_members(schemas, definitions))
    if isinstance(given, list):
        if isinstance(value, list | tuple | deque) and len(value) == len(given):
            for at, pair in enumerate(zip(given, value, strict=True)):
                inner = [[*each.get("prefixItems", ())[at:], each.get("items")][0] for each in members]
                yield from swallowed(*pair, inner, definitions, f"{place}.{at}")
        return
    if (parts := _parts(given, value)) is None:
        return
    used = [key for key in given if key in parts]
    objects = [each for each in members if "properties" in each]
    fitting = [each for each in objects if all(_allows(each, key, given[key]) for key in used)]
    known = {key for each in fitting for key in each["properties"]}
    ignored = [key for key in given if key not in parts and (given[key] is not None or key in known)]
    if len(objects) > 1 and ignored:
        meant: Schema = max(
            fitting, key=lambda each: len(each["properties"].keys() & ignored), default={"properties": {}}
        )
        keys, where = ", ".join(ignored[:10]), place[1:] or "the value"
        if meant["properties"].keys() & ignored:
            yield f"{where}: it is not a valid {meant.get('title', 'object')}; check {keys}, and what is missing"
        elif not used and not getattr(value, "model_fields_set", None):
            yield f"{where}: none of its keys ({keys}) is in the schema"
    for key in used:
        inner = [each["properties"][key] for each in fitting] or [each.get("additionalProperties") for each in members]
        yield from swallowed(given[key], parts[key], inner, definitions, f"{place}.{key}")


def _members(schemas: list[Any], definitions: Schema) -> Iterator[Schema]:
    left, seen = list(schemas), set()
    while left:
        if not isinstance(schema := left.pop(), dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        if "$ref" in schema:
            left.append(definitions.get(schema["$ref"].rpartition("/")[2]))
        elif choices := schema.get("anyOf") or schema.get("oneOf"):
            left += choices
        else:
            yield schema


def _allows(member: Schema, key: str, given: Any) -> bool:
    """Whether it has the field. A tag's value rules out the members that it does not name."""
    field = member["properties"].get(key)
    return isinstance(field, dict) and field.get("const", given) == given and given in field.get("enum", [given])


def _parts(given: dict[str, Any], value: Any) -> dict[str, Any] | None:
    """What the value holds, under each key that could have given it."""
    if isinstance(value, dict):
        return (
            value if value.keys() & given or len(value) != len(given) else dict(zip(given, value.values(), strict=True))
        )
    if isinstance(value, BaseModel):
        fields, parts = type(value).model_fields, dict(value.model_extra or {})
    elif dataclasses.is_dataclass(value):
        plain: dict[str, Any] = {each.name: None for each in dataclasses.fields(value)}
        fields, parts = getattr(value, "__pydantic_fields__", plain), {}
    else:
        return None
    for name, field in fields.items():
        alias = field.validation_alias if field else None
        for key in (name, *(alias.choices if isinstance(alias, AliasChoices) else [alias or name])):
            parts[str(key.path[0]) if isinstance(key, AliasPath) else key] = getattr(value, name, None)
    return parts
