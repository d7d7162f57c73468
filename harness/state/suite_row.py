"""A suite's row as it is recorded with a run: its cells as text, and what the suite's reader made of them."""

from copy import deepcopy
from typing import Any

SuiteRow = dict[str, Any]

LITERAL = ("equals", "contains", "regex", "check")  # the columns that grade by being there

# No column has this name, since those are in lower case. A row without it has only the LITERAL grades.
# It may hold `grades` (pairs of a grader and what it expects), `deps`, `numbers`, the check's `folder`, and the name
# of the `task`'s column.
READING = "Read as"


def reading_of(row: SuiteRow | None) -> dict[str, Any]:
    return (row or {}).get(READING) or {}


def cells_of(row: SuiteRow | None) -> SuiteRow:
    """A copy, with numbers as they were written."""
    return {name: deepcopy(value) for name, value in (row or {}).items() if name != READING}


def values_of(row: SuiteRow | None) -> SuiteRow:
    """A copy, with numbers as numbers."""
    return cells_of(row) | dict(deepcopy(reading_of(row).get("numbers", {})))
