"""Mends a server's list of tools before the SDK reads it, since the SDK refuses a whole list for one bad entry."""

import logging
from typing import Any

from mcp import types
from pydantic import ValidationError

from harness.tools.schemas import standard

logger = logging.getLogger("harness")


def mend_listing(result: Any) -> None:
    if isinstance(result, dict) and isinstance(listed := result.get("tools"), list):
        named = [each for each in listed if isinstance(each, dict) and isinstance(each.get("name"), str)]
        if len(named) < len(listed):
            logger.warning("harness: an MCP server listed a tool without a name, which is left out")
        result["tools"] = list(map(_mended, named))


def _mended(entry: dict[str, Any]) -> dict[str, Any]:
    entry = entry | {"inputSchema": standard(entry.get("inputSchema"))}
    output = entry.get("outputSchema")
    if not (isinstance(output, dict) and output.get("type") == "object" and _has_shape(output)):
        entry.pop("outputSchema", None)
    try:
        types.Tool.model_validate(entry)
    except ValidationError as error:
        spoilt = {each["loc"][0] for each in error.errors() if each["loc"]}
        return {key: value for key, value in entry.items() if key not in spoilt}
    return entry


def _has_shape(schema: dict[str, Any]) -> bool:
    return isinstance(schema.get("properties", {}), dict) and isinstance(schema.get("required", []), list)
