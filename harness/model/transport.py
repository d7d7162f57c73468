"""Carries one request: on aiohttp by default, or on the user's own client from a vendor's SDK."""

import json
import os
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol
from urllib.parse import SplitResult

from harness.errors import UsageError
from harness.model import pool
from harness.model.failures import ModelFailure, classify_parsed


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


class Transport(Protocol):
    def post(self, route: str, body: bytes) -> AbstractAsyncContextManager[Response]: ...


class DirectTransport:
    def __init__(self, parts: SplitResult, headers: dict[str, str]) -> None:
        self._headers = {"content-type": "application/json", **headers}
        self._base = parts._replace(query="", fragment="").geturl().rstrip("/")
        self._query = f"?{parts.query}" if parts.query else ""
        self._address = parts.netloc.rpartition("@")[2]
        self._is_secure = parts.scheme == "https"
        # Looked up once: aiohttp's `trust_env` would start a thread for it on every request.
        bypassed = urllib.request.proxy_bypass(self._address) or parts.hostname in ("localhost", "127.0.0.1", "::1")
        proxy = None if bypassed else urllib.request.getproxies().get(parts.scheme)
        self._proxy = proxy if not proxy or "://" in proxy else f"http://{proxy}"  # as curl reads it

    @asynccontextmanager
    async def post(self, route: str, body: bytes) -> AsyncIterator[Response]:
        from aiohttp import ClientError

        session = await pool.session()
        try:
            async with session.post(
                self._base + route + self._query,
                data=body,
                headers=self._headers,
                proxy=self._proxy,
                ssl=system_trust() if self._is_secure else True,
                allow_redirects=False,
            ) as response:
                yield Response(response.status, response.headers, response.content.iter_any())
        except (ClientError, OSError) as error:
            raise ModelFailure(
                "connection", f"The connection to {self._address} failed: {error or repr(error)}"
            ) from error


class ClientTransport:
    """Uses the client's `post`, because `create` walks the whole history in Python on each call.

    The body goes as data, since the clients for Azure, Bedrock and Vertex make their addresses from it.
    """

    def __init__(self, client: Any, headers: dict[str, str]) -> None:
        self._client, self._headers = client.with_options(max_retries=0, timeout=None), headers
        self._sdk = import_module(sdk_of(client))

    @asynccontextmanager
    async def post(self, route: str, body: bytes) -> AsyncIterator[Response]:
        import httpx2

        try:
            response = await self._response(route, body)
            try:
                if "vnd.amazon.eventstream" in response.headers.get("content-type", ""):
                    yield Response(200, {"content-type": "text/event-stream"}, self._as_events(response))
                else:
                    yield Response(response.status_code, response.headers, response.aiter_bytes())
            finally:
                await response.aclose()
        except (self._sdk.APIConnectionError, httpx2.HTTPError) as error:
            address = self._client.base_url.netloc.decode()
            raise ModelFailure(
                "connection", f"The connection to {address} failed: {error.__cause__ or error}"
            ) from error

    async def _response(self, route: str, body: bytes) -> Any:
        import httpx2

        path, options = f"/v1{route}" if self._sdk.__name__ == "anthropic" else route, {"headers": self._headers}
        try:
            return await self._client.post(
                path, cast_to=httpx2.Response, body=json.loads(body), stream=True, options=options
            )
        except self._sdk.APIStatusError as refusal:
            return refusal.response
        except self._sdk.APIConnectionError:
            raise
        except Exception as error:  # each cloud's library has errors of its own for a failed sign-in
            raise ModelFailure(
                "auth", f"The client could not sign the request: {type(error).__name__}: {error}"
            ) from error

    async def _as_events(self, response: Any) -> AsyncIterator[bytes]:
        """Bedrock frames a stream in its own way, which only the SDK reads."""
        try:
            async for event in self._sdk.AsyncStream(cast_to=object, response=response, client=self._client):
                yield b"data: %b\n\n" % json.dumps(event).encode()
        except self._sdk.APIStatusError as error:
            raise classify_parsed(200, {}, error.body) from error


def sdk_of(client: object) -> str:
    packages = {each.__module__.partition(".")[0] for each in type(client).__mro__ if each.__name__ == "AsyncAPIClient"}
    if not (found := packages & {"openai", "anthropic"}):
        raise UsageError("A client must be an async one from the openai or the anthropic package, such as AsyncOpenAI.")
    return found.pop()


@cache
def system_trust() -> ssl.SSLContext:
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


if hasattr(os, "register_at_fork"):  # the context has a lock, which another thread may hold
    os.register_at_fork(after_in_child=system_trust.cache_clear)
