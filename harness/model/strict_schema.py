"""A JSON schema in the subset that providers can enforce. What it leaves out is still checked, by the output type."""

from typing import Any

_KEPT = ("type", "enum", "const", "title", "description")


class _Inexpressible(Exception):
    pass


def strict_schema(schema: dict[str, Any]) -> dict[str, Any] | None:
    """None if enforcing one would rule out valid answers, as with a dict of any keys."""
    try:
        return _strict(schema) if schema.get("type") == "object" else None
    except _Inexpressible:
        return None


def _strict(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict) or "prefixItems" in schema or "allOf" in schema:
        raise _Inexpressible
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    strict = {name: schema[name] for name in _KEPT if name in schema}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        strict["anyOf"] = list(map(_strict, choices))
    elif "type" not in schema:
        raise _Inexpressible
    if schema.get("type") == "array":
        strict["items"] = _strict(schema.get("items"))
    if schema.get("type") == "object":
        if schema.get("additionalProperties") or not schema.get("properties"):
            raise _Inexpressible
        properties = {name: _strict(each) for name, each in schema["properties"].items()}
        strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    if "$defs" in schema:
        strict["$defs"] = {name: _strict(each) for name, each in schema["$defs"].items()}
    return strict
