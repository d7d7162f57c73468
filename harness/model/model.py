"""A model behind an endpoint."""

import asyncio
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self
from urllib.parse import SplitResult

from harness.errors import UsageError
from harness.model.dialects import OF_ONE_RUN, adapted, needs_responses, refuses_files
from harness.model.endpoint import base_of, choose_api, cloud_of, headers_for, locate, origin
from harness.model.failures import ModelFailure, classify
from harness.model.keys import authorisation, checked_headers, guard_query, key_of_host, key_variable, without_keys
from harness.model.prices import Prices, catalogue, listed_cost
from harness.model.profiles import Profile, choose_profile, is_nearby, owns
from harness.model.reply import Reply
from harness.model.request import Options, Request
from harness.model.transport import ClientTransport, DirectTransport, Transport
from harness.model.wires import WIRES
from harness.model.wires.body import read_whole
from harness.model.wires.messages import USUAL_LIMIT
from harness.model.wires.reading import feed
from harness.variant import Variant
from harness_telemetry.redaction import guard


class Model:
    """`timeout` is the wall-clock deadline of one attempt; `first_token_timeout` applies to streams."""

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
        client: Any = None,
        prices: Prices | None = None,
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        api: Literal["chat", "responses", "messages"] | None = None,
        reasoning_effort: str | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError("A model needs a name, such as 'deepseek-flash'.")
        _require_positive(timeout=timeout, first_token_timeout=first_token_timeout)
        _require_positive(context_window=context_window, max_tokens=max_tokens)
        self.name, self.context_window, self.temperature, self.stream = name, context_window, temperature, stream
        self.timeout, self.first_token_timeout, self.max_tokens = timeout, first_token_timeout, max_tokens
        self.stated_window = 0  # from an overflow error, so that later runs need not meet one
        self.prices, self._extra_body = prices, dict(extra_body or {})
        self.reasoning_effort = reasoning_effort and reasoning_effort.strip().lower()
        provider = provider or cloud_of(client)
        url, profile = locate(name, str(client.base_url) if client else base_url, provider)
        self._settle(url, provider, profile, choose_api(api, url, client))
        self._headers = headers = checked_headers(extra_headers or {})
        guard_query(url.query)
        without_keys(self._extra_body)
        self._lacks_key, self._key_setting = False, "HARNESS_API_KEY or api_key"
        self._transport: Transport
        if client:
            without_keys([client.default_headers, client.default_query])
            for secret in ("api_key", "auth_token", "access_token", "aws_secret_key", "aws_session_token"):
                guard(getattr(client, secret, None))
            self._transport, key = ClientTransport(client, headers), getattr(client, "api_key", None)
            self._headers = ({"authorization": f"Bearer {key}"} if key else {}) | headers
        else:
            variable = key_variable(self._profile, url, is_named=provider is not None)
            self._connect(checked_headers(authorisation(api_key, variable, self._profile, self.host)) | headers)

    def _settle(self, url: SplitResult, provider: str | None, profile: Profile, api: str | None) -> None:
        self._url, self._named_provider, self._settled_api = url, provider, api
        self.api = api or "chat"
        self._profile = replace(profile, api=self.api)  # which goes on to learn the server's ways
        _, self.host, self.port = origin(url)
        self.provider, self.is_remote = profile.name, not is_nearby(self.host)
        self._is_providers_own = provider is not None or owns(profile, self.host)

    def _connect(self, headers: dict[str, str]) -> None:
        self._headers, self._lacks_key = headers, not headers.keys() & {"authorization", "x-api-key"}
        self._transport = DirectTransport(base_of(self._url, self.api), headers_for(self.api, headers))

    def _changed(self, name: str | None, base_url: str | None = None, temperature: float | None = None) -> Self:
        """A copy. Its key, headers and extra body stay with their server: another gets only its provider's own key."""
        other = copy(self)
        if temperature is not None:
            other.temperature = temperature
            other._extra_body = {key: value for key, value in self._extra_body.items() if key != "temperature"}
        if name in (None, self.name) and not base_url:
            return other
        other.name, url = name or self.name, locate(self.name, base_url, None)[0] if base_url else self._url
        has_moved = origin(url) != origin(self._url)
        provider = None if has_moved else self._named_provider
        if has_moved or other.name != self.name:
            other.prices, other.stated_window = None, 0
        api = (base_url and choose_api(None, url)) or (None if has_moved else self._settled_api)
        other._settle(url, provider, choose_profile(provider, url.hostname or "", other.name), api)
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
        return self.name, self.host, self.port, self.api, *self.configuration.values()

    @property
    def configuration(self) -> dict[str, Any]:
        limits = {"context_window": self.context_window, "temperature": self.temperature, "max_tokens": self.max_tokens}
        effort = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        return limits | {"extra_body": self._extra_body} | effort

    async def send(self, request: Request) -> Reply:
        """One attempt. Raises ModelFailure."""
        profile, loop = self.profile_for(request), asyncio.get_running_loop()
        wire = WIRES[profile.api]
        body = wire.encode(request, {"model": self.name, **self.settings(request)}, profile)
        reader, began = wire.reader(request), loop.time()
        first_chunk_seconds: float = 0
        patience = min(self.first_token_timeout, self.timeout) if self.stream or request.stream else self.timeout

        def on_first_token() -> None:
            nonlocal first_chunk_seconds
            first_chunk_seconds = loop.time() - began
            deadline.reschedule(began + self.timeout)

        try:
            async with asyncio.timeout(patience) as deadline, self._transport.post(wire.PATH, body) as response:
                if response.status != 200:
                    raise classify(response.status, response.headers, await read_whole(response.chunks))
                await feed(reader, response, request.is_watched, on_first_token)
            reply = reader.finish(self.max_tokens)
        except TimeoutError:
            raise ModelFailure("timeout", f"{self.host} did not reply in time.") from None
        except ModelFailure as failure:
            self._learn_from(failure, request, profile)
            raise
        reply.first_chunk_seconds = first_chunk_seconds
        if reply.input_tokens and self.prices:
            reply.cost = self.prices.of(reply)
        elif reply.input_tokens and reply.cost is None and self._is_providers_own:
            if not catalogue.cache_info().currsize:
                await asyncio.to_thread(catalogue)
            reply.cost = listed_cost(self.provider, self.name, reply)
        return reply

    def _learn_from(self, failure: ModelFailure, request: Request, profile: Profile) -> None:
        other = adapted(self.name, profile, failure, request, bool(_schema(request, profile)))
        if other and not (self._settled_api and other.api != profile.api):
            self._profile = replace(other, habits=other.habits - OF_ONE_RUN)
            request.run_habits[self.name, self.host, self.port] = other.habits & OF_ONE_RUN
            failure.status = failure.error_type = "dialect"
        elif request.task_files and refuses_files(self.name, failure, request):
            failure.status = failure.error_type = "refused_file"
        elif failure.status == "auth" and self._lacks_key:
            failure.args = (f"{failure} No bearer key was sent. Give this server's in {self._key_setting}.",)

    def window_under(self, variant: Variant) -> int:
        """0 if it is unbounded."""
        stated = self.stated_window if variant.on_overflow == "adapt" else 0
        return min(filter(None, (self.context_window, stated, variant.context_budget)), default=0)

    def profile_for(self, request: Request) -> Profile:
        """A gateway may bridge the two APIs, so only OpenAI itself is sure to refuse a request in chat completions."""
        profile, effort = self._profile, self._extra_body.get("reasoning_effort", self.reasoning_effort)
        may_move = profile.name in ("openai", "azure") and self._is_providers_own and not self._settled_api
        if may_move and profile.api == "chat" and request.tools and needs_responses(self.name, effort):
            profile = self._profile = replace(profile, api="responses")
        learned = request.run_habits.get((self.name, self.host, self.port))
        return replace(profile, habits=profile.habits | learned) if learned else profile

    def limit_for(self, request: Request) -> int | None:
        limit = self.max_tokens or request.max_tokens
        if limit or self.api != "messages":
            return limit
        return min(USUAL_LIMIT, (self.context_window or 2 * USUAL_LIMIT) // 2)

    def settings(self, request: Request) -> dict[str, Any]:
        """The request's body, but for the model's name, the messages and the tools."""
        profile, extra, effort = self.profile_for(request), dict(self._extra_body), self.reasoning_effort
        if profile.api != self.api:  # the extra body was written for chat completions
            effort = extra.pop("reasoning_effort", effort)
        stream, schema = self.stream or request.stream, _schema(request, profile)
        options = Options(self.temperature, self.limit_for(request), stream, effort, schema)
        spelled = WIRES[profile.api].settings(self.name, options, profile)
        settings = {name: value for name, value in spelled.items() if value is not None}
        for name in extra.keys() & settings.keys() & {"reasoning", "text", "output_config"}:
            extra[name] = settings[name] | extra[name] if isinstance(extra[name], dict) else extra[name]
        if "include" in settings and isinstance(extra.get("include"), list):
            extra["include"] = list(dict.fromkeys([*settings["include"], *extra["include"]]))
        settings |= extra
        if not request.tools:  # providers refuse these without tools
            settings.pop("tool_choice", None)
            settings.pop("parallel_tool_calls", None)
        return settings


def changed(model: Model, name: str | None, base_url: str | None = None, temperature: float | None = None) -> Model:
    """The model with whichever of these is given. It is no method, so that users do not come to rely on it."""
    return model if (name, base_url, temperature) == (None, None, None) else model._changed(name, base_url, temperature)


def _schema(request: Request, profile: Profile) -> dict[str, Any] | None:
    is_taken = profile.schemas == "always" or (profile.schemas == "without_tools" and not request.tools)
    return request.schema if is_taken and "no_schema" not in profile.habits else None


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"{name} must be a number above 0, not {value!r}.")
