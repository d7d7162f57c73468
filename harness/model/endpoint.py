"""Where a model is served, and by which API."""

import os
from urllib.parse import SplitResult, urlsplit

from harness.errors import UsageError, suggest
from harness.model.profiles import Profile, choose_profile
from harness.model.transport import sdk_of
from harness.model.wires import WIRES, messages
from harness_telemetry.redaction import redact


def locate(name: str, base_url: str | None, provider: str | None) -> tuple[SplitResult, Profile]:
    if not base_url:
        profile = choose_profile(provider, "", name)
        from_environment = os.environ.get("OPENAI_BASE_URL") if profile.name in ("openai", "local") else None
        base_url = from_environment or profile.base_url
        if not base_url:
            raise UsageError(f"The model {name!r} needs a base URL, such as http://127.0.0.1:11434/v1, or a provider.")
    try:
        url = urlsplit(base_url.strip())
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.hostname.encode("idna")
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"{redact(base_url.partition('?')[0])!r} is not a URL such as http://127.0.0.1:11434/v1.")
    if url.username or url.password:
        raise UsageError("The base URL must not hold a user or a password. Give the key in HARNESS_API_KEY.")
    return url, choose_profile(provider, url.hostname or "", name)


def origin(url: SplitResult) -> tuple[str, str, int]:
    return url.scheme, url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def choose_api(asked: str | None, url: SplitResult, client: object = None) -> str | None:
    """None if nothing settles it. Chat completions are then tried first."""
    api = None if asked is None else str(asked).strip().lower()
    if api is not None and api not in WIRES:
        raise UsageError(f"There is no API {asked!r}. {suggest(api, WIRES)}")
    if not client:
        return api or next((name for name, wire in WIRES.items() if url.path.rstrip("/").endswith(wire.PATH)), None)
    is_anthropics = sdk_of(client) == "anthropic"
    if api and (api == "messages") != is_anthropics:
        raise UsageError(f"A client from the {sdk_of(client)} package does not speak the {api} API.")
    return "messages" if is_anthropics else api


def cloud_of(client: object) -> str | None:
    """The provider that a client's class stands for, whatever address it has."""
    classes = " ".join(each.__name__.lower() for each in type(client).__mro__)
    return next((each for each in ("bedrock", "vertex") if each in classes), None)


def base_of(url: SplitResult, api: str) -> SplitResult:
    """Without the route, which users often include. Anthropic's own SDK takes a base without the version."""
    given = path = url.path.rstrip("/")
    for wire in WIRES.values():
        path = path.removesuffix(wire.PATH)
    return url._replace(path=f"{path}/v1" if api == "messages" and path == given and not path.endswith("/v1") else path)


def headers_for(api: str, headers: dict[str, str]) -> dict[str, str]:
    """Servers of the Messages API take the key in one header or the other."""
    if api != "messages":
        return headers
    key = {"x-api-key": bearer[7:]} if (bearer := headers.get("authorization", "")).startswith("Bearer ") else {}
    return {"anthropic-version": messages.VERSION} | key | headers
