"""A model behind an OpenAI-compatible endpoint."""

import asyncio
import os
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import SplitResult, urlsplit

from harness.errors import UsageError
from harness.model.failures import ModelFailure, classify
from harness.model.keys import authorisation, checked_headers, guard_query, key_of_host, key_variable, without_keys
from harness.model.prices import Prices, catalogue, listed_cost
from harness.model.profiles import Profile, choose_profile, is_nearby, owns
from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.transport import ClientTransport, DirectTransport, Transport
from harness.model.wires import WIRES
from harness.model.wires.body import read_whole
from harness.variant import Variant
from harness_telemetry.redaction import guard, redact

if TYPE_CHECKING:
    from openai import AsyncOpenAI


class Model:
    """`timeout` is the wall-clock deadline of one attempt; `first_token_timeout` applies to streams."""

    api = "chat"

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        context_window: int | None = None,
        temperature: float | None = None,
        stream: bool = False,
        timeout: float = 300,
        first_token_timeout: float = 120,
        max_tokens: int | None = None,
        provider: str | None = None,
        client: "AsyncOpenAI | None" = None,
        prices: Prices | None = None,
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError("A model needs a name, such as 'deepseek-flash'.")
        _require_positive(timeout=timeout, first_token_timeout=first_token_timeout)
        _require_positive(context_window=context_window, max_tokens=max_tokens)
        self.name, self.context_window, self.temperature, self.stream = name, context_window, temperature, stream
        self.timeout, self.first_token_timeout, self.max_tokens = timeout, first_token_timeout, max_tokens
        self.stated_window = 0  # from an overflow error, so that later runs need not meet one
        self.prices, self._extra_body = prices, dict(extra_body or {})
        url, self._profile = _locate(name, str(client.base_url) if client else base_url, provider)
        self._settle(url, provider)
        self._headers = headers = checked_headers(extra_headers or {})
        guard_query(url.query)
        without_keys(self._extra_body)
        self._lacks_key, self._key_setting = False, "HARNESS_API_KEY or api_key"
        self._transport: Transport
        route = WIRES[self.api].PATH
        if client:
            guard(client.api_key)
            without_keys([client.default_headers, client.default_query])
            self._transport = ClientTransport(client, route, headers)
            self._headers = ({"authorization": f"Bearer {client.api_key}"} if client.api_key else {}) | headers
        else:
            variable = key_variable(self._profile, url, is_named=provider is not None)
            self._connect(checked_headers(authorisation(api_key, variable, self._profile, self.host)) | headers)

    def _settle(self, url: SplitResult, provider: str | None) -> None:
        self._url, self._named_provider = url, provider
        _, self.host, self.port = _origin(url)
        self.provider, self.is_remote = self._profile.name, not is_nearby(self.host)
        self._is_priced = self.prices is None and (provider is not None or owns(self._profile, self.host))

    def _connect(self, headers: dict[str, str]) -> None:
        route = WIRES[self.api].PATH
        path = self._url.path.rstrip("/").removesuffix(route) + route
        self._headers, self._lacks_key = headers, "authorization" not in headers
        self._transport = DirectTransport(self._url._replace(path=path).geturl(), headers)

    def _changed(self, name: str | None, base_url: str | None = None, temperature: float | None = None) -> Self:
        """A copy. Its key, headers and extra body stay with their server: another gets only its provider's own key."""
        other = copy(self)
        if temperature is not None:
            other.temperature = temperature
            other._extra_body = {key: value for key, value in self._extra_body.items() if key != "temperature"}
        if name in (None, self.name) and not base_url:
            return other
        other.name, url = name or self.name, _locate(self.name, base_url, None)[0] if base_url else self._url
        has_moved = _origin(url) != _origin(self._url)
        provider = None if has_moved else self._named_provider
        if has_moved or other.name != self.name:
            other.prices, other.stated_window = None, 0
        other._profile = choose_profile(provider, url.hostname or "", other.name)
        other._settle(url, provider)
        if self.provider != self._profile.name:  # a subclass that answers by itself, as a scripted model does
            other.provider, other.host, other.port = self.provider, self.host, self.port
        if has_moved:
            other._extra_body, other._key_setting = {}, "an agent of its own, since a variant holds no key"
            other._connect(checked_headers(key_of_host(other._profile, url, self._headers)))
        elif url.path.rstrip("/") != self._url.path.rstrip("/"):
            other._url = url._replace(query=self._url.query)
            other._connect(self._headers)
        return other

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, provider={self.provider!r})"

    @property
    def identity(self) -> tuple[Any, ...]:
        """All that shapes its replies."""
        return self.name, self.host, self.port, *self.configuration.values()

    @property
    def configuration(self) -> dict[str, Any]:
        limits = {"context_window": self.context_window, "temperature": self.temperature, "max_tokens": self.max_tokens}
        return limits | {"extra_body": self._extra_body}

    async def send(self, request: Request) -> Reply:
        """One attempt. Raises ModelFailure."""
        profile, wire, loop = self._profile, WIRES[self.api], asyncio.get_running_loop()
        body = wire.encode(request, {"model": self.name, **self.settings(request)}, profile.reasoning)
        began = loop.time()
        first_chunk_seconds: float = 0
        patience = min(self.first_token_timeout, self.timeout) if self.stream or request.stream else self.timeout

        def on_first_token() -> None:
            nonlocal first_chunk_seconds
            first_chunk_seconds = loop.time() - began
            deadline.reschedule(began + self.timeout)

        try:
            async with asyncio.timeout(patience) as deadline, self._transport.post(body) as response:
                if response.status != 200:
                    raise classify(response.status, response.headers, await read_whole(response.chunks))
                reply = await wire.read(response, request, self.max_tokens, on_first_token)
        except TimeoutError:
            raise ModelFailure("timeout", f"{self.host} did not reply in time.") from None
        except ModelFailure as failure:
            if failure.status == "bad_request" and (other := _other_dialect(profile, str(failure))):
                self._profile = other
                failure.status = failure.error_type = "dialect"
            elif failure.status == "auth" and self._lacks_key:
                failure.args = (f"{failure} No bearer key was sent. Give this server's in {self._key_setting}.",)
            raise
        reply.first_chunk_seconds = first_chunk_seconds
        if reply.input_tokens and self.prices:
            reply.cost = self.prices.of(reply)
        elif reply.input_tokens and reply.cost is None and self._is_priced:
            if not catalogue.cache_info().currsize:
                await asyncio.to_thread(catalogue)
            reply.cost = listed_cost(self.provider, self.name, reply)
        return reply

    def window_under(self, variant: Variant) -> int:
        """0 if it is unbounded."""
        stated = self.stated_window if variant.on_overflow == "adapt" else 0
        return min(filter(None, (self.context_window, stated, variant.context_budget)), default=0)

    @property
    def reasoning_mode(self) -> str:
        return "" if self._profile.reasoning == "echo" else self._profile.reasoning

    def settings(self, request: Request) -> dict[str, Any]:
        """The request's body, but for the model's name, the messages and the tools."""
        profile = self._profile
        settings: dict[str, Any] = {}
        if self.temperature is not None:
            settings["temperature"] = self.temperature
        if limit := self.max_tokens or request.max_tokens:
            settings[profile.limit_field] = limit
        if self.stream or request.stream:
            settings["stream"] = True
            if profile.asks_for_usage:
                settings["stream_options"] = {"include_usage": True}
        settings |= self._extra_body
        if not request.tools:  # providers refuse these without tools
            settings.pop("tool_choice", None)
            settings.pop("parallel_tool_calls", None)
        return settings


def changed(model: Model, name: str | None, base_url: str | None = None, temperature: float | None = None) -> Model:
    """The model with whichever of these is given. It is no method, so that users do not come to rely on it."""
    return model if (name, base_url, temperature) == (None, None, None) else model._changed(name, base_url, temperature)


def _origin(url: SplitResult) -> tuple[str, str, int]:
    return url.scheme, url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def _other_dialect(profile: Profile, complaint: str) -> Profile | None:
    """A gateway may speak another dialect than its address or its model's name suggests."""
    if "max_tokens" in complaint and "max_completion_tokens" in complaint and profile.limit_field == "max_tokens":
        return replace(profile, limit_field="max_completion_tokens")
    if "stream_options" in complaint and profile.asks_for_usage:
        return replace(profile, asks_for_usage=False)
    if "reasoning_content" in complaint or "reasoning'" in complaint:
        if "passed back" in complaint or "missing" in complaint.lower():
            return replace(profile, reasoning="require") if profile.reasoning != "require" else None
        return replace(profile, reasoning="drop") if profile.reasoning != "drop" else None
    return None


def _locate(name: str, base_url: str | None, provider: str | None) -> tuple[SplitResult, Profile]:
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


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"{name} must be a number above 0, not {value!r}.")
