"""Keeps keys, and text that cannot be encoded, out of every record."""

import hashlib
import json
import os
import re
from typing import Any

import msgspec

from harness_telemetry.known_secrets import SHORTEST_SECRET, KnownSecrets, is_secret_variable

REDACTED = "[redacted]"

_SECRET_FIELD = r"(?:api[_-]?key|access[_-]?token|auth[_-]?token|secret(?:[_-]?(?:access[_-]?)?key)?|password|passwd)"
_KEY_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:sk|csk|xai)-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}|(?:gsk|hf|gh[pousr]|github_pat)_[A-Za-z0-9]{16}\w*"
    r"|(?:sk|rk|csk|xai)_(?:(?:live|test|prod)_\w{10}|(?:[a-z]{1,8}_)?(?=\d{0,200}[A-Za-z])[A-Za-z0-9]{20})[\w-]*"
    r"|xox[a-z]-[\w-]{10,}|AIza[\w-]{30,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,}"
    r")|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
    re.ASCII,
)
# The value stops at a quote or a backslash, so that redacted JSON is still JSON.
_LABELLED = re.compile(
    rf"""(\bbearer\s+(?=[\w.~+/-]{{16}})|[?&](?:key|token|sig)=|{_SECRET_FIELD}(?:=|\\?["']?\s?[:=]\s?\\?["']|:\s(?=\S{{0,200}}\d)))"""
    r"""[^\s"'\\&,;]{6,}""",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://[^/\s:@\"']{0,200}:)[^/\s@\"'\\]{1,200}(?=@)")
# Plain substring searches are many times faster than the patterns, and most text holds none of these.
_SHAPE_HINTS = (
    *("k-", "k_", "xai", "hf_", "github_", "xox", "AIza", "KIA", "SIA", "eyJ", "-----"),
    *(f"gh{kind}_" for kind in "pousr"),
)
_LABEL_HINTS = (
    *("key=", "ikey", "_key", "-key", "token=", "stoken", "htoken", "_token", "-token"),
    *("bearer", "secret", "passw", "sig="),
)

# A key's random part. Without one, what has a key's prefix is a name, such as sk-bratislava-2024-north.
_RANDOM = re.compile(r"[A-Za-z0-9]{16}|[\w-]{48}")
_WORD = re.compile(r"[A-Za-z_-]{,15}")  # a password such as "postgres", which a name may hold by chance

# Programs act on these fields. Each is given with the field that holds it.
_NEVER_KEYS = {
    *(("launch", name) for name in ("agent", "variant", "tools", "mcp_config", "name", "folder")),
    *(("row", name) for name in ("run_id", "parent_run", "caller_run")),
    *(("", "run_id"), ("", "conversation"), ("case", "id"), ("case", "check")),
    *(("tools", "name"), ("tools", "fallback")),
    # Enough random text has a key's shape somewhere, and would be ruined by its redaction.
    *(("", "base64"), ("events", "base64"), ("responses", "encrypted_content")),
    *((holder, name) for holder in ("thinking", "reasoning_details") for name in ("signature", "data")),
}
_IDENTIFIERS = {"user", "tags", "id", "call_id", "name", "tool", "agent", "variant", "model"}
# A password may be an ordinary word. Where that word is part of a record's structure, it gives nothing away.
_FIELD_NAME = re.compile(r"\$?[a-z]{1,15}(?:(?:_[a-z]|[A-Z])[a-z]{1,14}){0,4}")
_TERM = re.compile(r"[A-Za-z_.]{1,40}")
_TERM_HOLDERS = {"", "events", "row", "messages", "system", "prompt", "reply"}
_TERM_FIELDS = {
    *("role", "kind", "origin", "outcome", "reason", "blame", "rule", "status", "error", "purpose", "api", "provider"),
    *("trigger", "strategy", "target", "cause", "about", "source", "remedy", "noticed_by", "counted_by"),
    *("finish_reason", "reasoning_mode"),
}

_secrets = KnownSecrets()


def guard(secret: str | None) -> None:
    """Redact this exact value from now on, whatever its shape."""
    if secret and len(secret) >= SHORTEST_SECRET:
        # A call's arguments are JSON, and are searched within the JSON of their event.
        forms = {secret, _escaped(clean(secret)), json.dumps(secret)[1:-1]}
        for form in forms | {_escaped(clean(each)) for each in forms}:
            _secrets.add(form)


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def guard_environment() -> None:
    for name, value in os.environ.items():
        if is_secret_variable(name, value.strip()):
            guard(value.strip())


def redact(text: str) -> str:
    if len(text) < SHORTEST_SECRET:
        return text
    for secret in _secrets.within(text):
        text = text.replace(secret, REDACTED)
    if any(map(text.__contains__, _SHAPE_HINTS)):
        text = _KEY_SHAPES.sub(REDACTED, text)
    if any(map(text.lower().__contains__, _LABEL_HINTS)):
        text = _LABELLED.sub(rf"\1{REDACTED}", text)
    if "://" in text:
        text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
    return text


def identifier(text: str) -> str:
    """As it is recorded: unchanged, unless it holds what can only be a key. A digest then stands for it."""
    if redact(text) == text:
        return text
    holds_key = (
        not all(map(_WORD.fullmatch, _secrets.within(text)))
        or any(_RANDOM.search(each) for each in _KEY_SHAPES.findall(text))
        or _LABELLED.search(text)
        or _URL_PASSWORD.search(text)
    )
    return pseudonym(text) if holds_key else text


def pseudonym(text: str) -> str:
    return f"{REDACTED} {hashlib.sha256(clean(text).encode()).hexdigest()[:16]}"


def redact_all(value: Any, field: str = "", holder: str = "") -> Any:
    """Plain data, in which identifiers are known by the names of their fields."""
    if isinstance(value, str):
        if (holder, field) in _NEVER_KEYS or _is_structure(value, field, holder):
            return value
        return identifier(value) if field in _IDENTIFIERS else redact(value)
    if isinstance(value, dict):
        return {_field_name(key): redact_all(item, key, field) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(item, field, holder) for item in value]
    return value


def _field_name(name: Any) -> Any:
    return name if not isinstance(name, str) or _FIELD_NAME.fullmatch(name) else redact(name)


def _is_structure(value: str, field: str, holder: str) -> bool:
    if field == "required":  # a schema's list of its fields
        return bool(_FIELD_NAME.fullmatch(value))
    return (holder == "policy" or (holder in _TERM_HOLDERS and field in _TERM_FIELDS)) and bool(_TERM.fullmatch(value))


def redacted_json(value: Any) -> bytes:
    """One search of the whole spares nearly every value a walk through its parts."""
    encoded = msgspec.json.encode(value)
    text = encoded.decode()
    has_hint = any(map(text.__contains__, (*_SHAPE_HINTS, "://"))) or any(map(text.lower().__contains__, _LABEL_HINTS))
    return msgspec.json.encode(redact_all(value)) if has_hint or _secrets.within(text) else encoded


def clean(text: str) -> str:
    """Spell out lone surrogates, which no UTF-8 request, span or database accepts."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def clean_all(value: Any) -> Any:
    return _map_text(value, clean)


def sentence(text: str, limit: int = 400) -> str:
    """Outside text as one short line that is safe on a span."""
    line = " ".join(redact(clean(text[: limit * 10])).replace("\0", " ").split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _map_text(value: Any, change: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key) if isinstance(key, str) else key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_text(item, change) for item in value]
    return value
