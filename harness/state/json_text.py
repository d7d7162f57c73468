"""Arguments and results are stored as text, which may or may not be JSON."""

import json
from typing import Any

LONGEST_PARSED = 200_000  # characters


def parsed(text: str, otherwise: Any = None) -> Any:
    try:
        return json.loads(text) if len(text) <= LONGEST_PARSED else otherwise
    except (ValueError, RecursionError):
        return otherwise
