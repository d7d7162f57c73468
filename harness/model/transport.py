"""Carries one request: on aiohttp by default, or on the user's own `openai` client."""

import os
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol
from urllib.parse import urlsplit

from harness.model import pool
from harness.model.failures import ModelFailure

if TYPE_CHECKING:
    from openai import AsyncOpenAI


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


class Transport(Protocol):
    def post(self, body: bytes) -> AbstractAsyncContextManager[Response]: ...


class DirectTransport:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url, self._headers = url, {"content-type": "application/json", **headers}
        parts = urlsplit(url)
        self._address = parts.netloc.rpartition("@")[2]
        self._is_secure = parts.scheme == "https"
        # Looked up once: aiohttp's `trust_env` would start a thread for it on every request.
        bypassed = urllib.request.proxy_bypass(self._address) or parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._proxy = None if bypassed else urllib.request.getproxies().get(parts.scheme)

    @asynccontextmanager
    async def post(self, body: bytes) -> AsyncIterator[Response]:
        from aiohttp import ClientError

        session = await pool.session()
        try:
            async with session.post(
                self._url,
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
    """Uses the client's `post`, because `chat.completions.create` walks the whole history in Python on each call."""

    def __init__(self, client: "AsyncOpenAI", path: str, headers: dict[str, str]) -> None:
        self._client, self._path = client.with_options(max_retries=0, timeout=None), path
        self._headers = {"content-type": "application/json", **headers}

    @asynccontextmanager
    async def post(self, body: bytes) -> AsyncIterator[Response]:
        import httpx2
        from openai import APIConnectionError, APIStatusError

        try:
            try:
                response = await self._client.post(
                    self._path, cast_to=httpx2.Response, content=body, stream=True, options={"headers": self._headers}
                )
            except APIStatusError as refusal:
                response = refusal.response
            try:
                yield Response(response.status_code, response.headers, response.aiter_bytes())
            finally:
                await response.aclose()
        except (APIConnectionError, httpx2.HTTPError) as error:
            address = self._client.base_url.netloc.decode()
            raise ModelFailure(
                "connection", f"The connection to {address} failed: {error.__cause__ or error}"
            ) from error


@cache
def system_trust() -> ssl.SSLContext:
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


if hasattr(os, "register_at_fork"):  # the context has a lock, which another thread may hold
    os.register_at_fork(after_in_child=system_trust.cache_clear)
