"""The shape of a tool's result: what stays the same from call to call while the values differ."""

import json
import re
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

MAX_JSON_CHARS = 200_000  # a longer result is searched for keys, not parsed
MAX_TEXT_CHARS = 10_000
MAX_VALUES = 2000
MAX_ITEMS = 20  # of one list
MAX_FIELDS = 200

_PAGE = re.compile(r"<(!doctype html|html|head|body|title|h1|center|div)\b", re.IGNORECASE)
_KEY = re.compile(r'"([^"\\\n]{1,60})"\s{0,3}:\s{0,3}(?!null)\S')
_OPENS_JSON = re.compile(r'(\[\s{0,20})?\{\s{0,20}"')
# One word, so that "Order 1042 status: shipped" and "The status: shipped" agree. A URL's scheme is no label.
_LABEL = re.compile(r"(?<![\w/?&.-])([^\W\d][\w-]{0,39})['\"]?(?::(?!//)| ?=(?!=))(?! ?(?:None|null)\b)")
_ID = re.compile(r"\d{2}|^\d$|@")


@dataclass(frozen=True)
class Shape:
    kind: Literal["empty", "json", "text", "html"]
    # JSON key paths that hold a value, such as `order.status` or `items[].sku`; or labels in text, such as `status`
    fields: frozenset[str] = frozenset()


def shape_of(text: str) -> Shape:
    """Reads a bounded part of the text. `null`, `[]`, `{}` and Python's `None` are empty."""
    text = text.strip()
    if text in ("", "None"):
        return Shape("empty")
    if _PAGE.match(text):
        return Shape("html")
    try:
        value = json.loads(text[:MAX_JSON_CHARS])
    except (ValueError, RecursionError):
        start = text[:MAX_TEXT_CHARS]
        if _OPENS_JSON.match(start):  # cut short, so the keys' places are unknown
            return Shape("json", frozenset(_KEY.findall(start)[:MAX_FIELDS]))
        return Shape("text", frozenset(_LABEL.findall(start)[:MAX_FIELDS]))
    if value in (None, "", [], {}):
        return Shape("empty")
    return Shape("json", _paths(value)) if isinstance(value, dict | list) else Shape("text")


def key_of(field: str) -> str:
    return field.rpartition(".")[2]


def is_null(field: str, text: str) -> bool:
    """A shape leaves such a field out, though the result names it."""
    label = rf"""(?<![\w-]){re.escape(key_of(field))}['"]? ?[:=]\s{{0,3}}(?:null|None)\b"""
    return bool(re.search(label, text[:MAX_JSON_CHARS]))


def _paths(root: Any) -> frozenset[str]:
    """Breadth first, so that the limits cost the deepest paths. A key that is an id or a date is written `*`."""
    found: set[str] = set()
    waiting = deque([("", root)])
    for _ in range(MAX_VALUES):
        if not waiting or len(found) >= MAX_FIELDS:
            break
        path, value = waiting.popleft()
        if path and not path.endswith("[]"):
            found.add(path)
        if isinstance(value, list):
            waiting.extend((f"{path}[]", item) for item in value[:MAX_ITEMS])
        elif isinstance(value, dict):
            for key, item in list(value.items())[:MAX_FIELDS]:
                if item is not None:
                    name = "*" if _ID.search(key) else key[:60]
                    waiting.append((f"{path}.{name}" if path else name, item))
    return frozenset(found)
