"""A hash of what the model is given and asked through, which is the same in every process and on every machine."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from harness.model.model import Model
from harness_telemetry.messages import ToolSpec


def digest(instructions: str, constraints: Sequence[str], models: Iterable[Model], tools: Iterable[ToolSpec]) -> str:
    # A model's address is left out, since one server has other names on other machines.
    asked = [(each.name, each.api, _ordered(each.configuration)) for each in models]
    offered = _ordered([{"name": each.name, "about": each.description, "takes": each.parameters} for each in tools])
    return hashlib.sha256(_text([instructions, constraints, asked, offered]).encode()).hexdigest()[:8]


def _ordered(value: Any) -> Any:
    """A list of tools, or one in a schema, may have been made from a set, whose order differs in each process."""
    if isinstance(value, dict):
        return {str(key): _ordered(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return sorted(map(_ordered, value), key=_text)
    return int(value) if isinstance(value, float) and value.is_integer() else value  # a flag gives 0.0 for 0


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)
