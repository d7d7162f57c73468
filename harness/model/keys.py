"""Which key goes to which server, and the other places where users put one."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, quote_plus, urlsplit

from harness.errors import UsageError
from harness.model.profiles import Profile, is_nearby, owns
from harness_telemetry.known_secrets import is_secret_key
from harness_telemetry.redaction import REDACTED, guard

_SECRET = re.compile(
    r"(?:keys?|token|secrets?|passw(?:or)?d|auth|authorization|authentication|credentials?|cookie|signature"
    r"|(?<![a-z])sig|bearer|connection.?string)$",
    re.IGNORECASE,
)
_HARMLESS = re.compile(
    r"(?:cache|idempotency|routing|sort|partition|public).?key$|(?<![a-z])(?:eos|bos|pad|stop|start|end).?token$",
    re.IGNORECASE,
)


def key_variable(profile: Profile, url: SplitResult, is_named: bool) -> str:
    """The variable whose key may go to this address, if any. A nearby server has no claim to a hosted one."""
    if not is_nearby(url.hostname or "") or (is_named and profile.name != "local"):
        return profile.key_variable
    is_paired = os.environ.get("OPENAI_BASE_URL", "").partition("://")[2].partition("/")[0] == url.netloc
    return "OPENAI_API_KEY" if is_paired else ""


def authorisation(api_key: str | None, variable: str, profile: Profile, host: str) -> dict[str, str]:
    key = (api_key or os.environ.get("HARNESS_API_KEY") or os.environ.get(variable) or "").strip()
    if not key and owns(profile, host):
        raise UsageError(f"{host} needs a key. Set {profile.key_variable}.")
    guard(key)
    return {"authorization": f"Bearer {key}"} if key else {}


def key_of_host(profile: Profile, url: SplitResult, agents_headers: Mapping[str, str]) -> dict[str, str]:
    """For a server that is not the agent's. HARNESS_API_KEY is the agent's, so only a provider's own key goes."""
    host = url.hostname or ""
    if not owns(profile, host):
        return {}
    if url.scheme != "https":
        raise UsageError(f"{host} needs a key, so its URL must start with https://.")
    if not (key := os.environ.get(profile.key_variable, "").strip()):
        raise UsageError(f"{host} needs a key. Set {profile.key_variable}.")
    # Under a domain such as azure.com, each host is another customer's.
    if host != urlsplit(profile.base_url).hostname and any(key in each for each in agents_headers.values()):
        raise UsageError(f"{profile.key_variable} holds the agent's key, which is not sent to {host}.")
    guard(key)
    return {"authorization": f"Bearer {key}"}


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not isinstance(value, str) or not (value.isascii() and value.isprintable()):
            raise UsageError(f"The {name} header (or the key in it) holds a line break or a character outside ASCII.")
        is_key = "key" in name.lower() and is_secret_key(name, value)
        if is_key or any(word in name.lower() for word in ("auth", "token", "secret")) or _is_secret(name, value):
            _guard(value)
    return {name.lower(): value for name, value in headers.items()}


def guard_query(query: str) -> None:
    for name, value in parse_qsl(query):
        if _is_secret(name, value) or name in ("key", "code"):  # as Google and Azure Functions call theirs
            for spelling in (value, value.replace(" ", "+"), quote(value, safe=""), quote_plus(value)):
                guard(spelling)


def without_keys(value: Any, is_secret: bool = False) -> Any:
    """A copy that is fit to record. Each key in it is guarded too, since a server's error may repeat it."""
    if isinstance(value, Mapping):
        # A schema's `properties` name fields and hold no values, and a `type` says what kind of key follows.
        return {
            name: item
            if name in ("properties", "type") and (is_secret or "type" in value)
            else without_keys(item, is_secret or _is_secret(str(name), item))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [without_keys(each, is_secret) for each in value]
    if is_secret and isinstance(value, str):
        _guard(value)
        return REDACTED
    return value


def _is_secret(name: str, value: Any) -> bool:
    if not _SECRET.search(name) or _HARMLESS.search(name):
        return False
    if not name.lower().endswith(("key", "keys")):
        return True
    values = value if isinstance(value, list | tuple) else [value]
    return any(not isinstance(each, str) or is_secret_key(name, each) for each in values)


def _guard(value: str) -> None:
    guard(re.sub(r"(?i)^(?:bearer|basic|token|key) ", "", value))
