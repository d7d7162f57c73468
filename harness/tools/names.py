"""Tools' names in the form that providers accept."""

import hashlib
import re

LONGEST_NAME = 64
UNNAMED_PARTIAL = "partial"  # a partial answers to this too: stored calls and scripts have it

_ACCEPTED = re.compile(r"[A-Za-z0-9_-]{1,64}")


def wire_name(name: str) -> str:
    return name if _ACCEPTED.fullmatch(name) else plain_name(name)[:LONGEST_NAME]


def plain_name(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if re.match("[A-Za-z_]", plain) else f"_{plain}"


def with_digest(name: str, identity: str) -> str:
    return f"{name[: LONGEST_NAME - 7]}_{hashlib.sha256(ascii(identity).encode()).hexdigest()[:6]}"


def distinct_name(name: str) -> str:
    """For a name whose `wire_name` another tool has too."""
    return with_digest(wire_name(name), name)
