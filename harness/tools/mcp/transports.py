"""The two ways to a server. Each keeps what it has seen of trouble, which the SDK's errors leave out."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from anyio.abc import ObjectReceiveStream
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import JSONRPCError

from harness.tools.mcp.listing import mend_listing
from harness.tools.mcp.processes import Family
from harness.tools.mcp.server import McpServer
from harness_telemetry.redaction import redact, sentence

Streams = tuple[Any, Any]

CONNECT_SECONDS = 10
TAIL_BYTES = 8000


class Stdio:
    def __init__(self, server: McpServer) -> None:
        self._server, self._family = server, Family()
        # Not our own standard error: a server may print its keys, and a notebook's has no file descriptor.
        self._log = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        server = self._server
        if server.cwd and not Path(server.cwd).is_dir():
            raise ConnectionError(f"there is no folder {server.cwd}")
        parameters = StdioServerParameters(
            command=os.fspath(server.command or ""),
            args=[os.fspath(each) for each in server.args],
            env={**server.env, self._family.mark: "1"},
            cwd=os.fspath(server.cwd) if server.cwd else None,
        )
        async with stdio_client(parameters, self._log) as (read, write):
            try:
                yield _Mended(read), write
            finally:
                self._family.note_members()

    def trouble(self) -> str:
        if self._log.closed:
            return ""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - TAIL_BYTES))
        lines = [line for line in redact(self._log.read(TAIL_BYTES)).splitlines() if line.strip()]
        return f"Its last output: {sentence(' '.join(lines[-5:])[-200:])}" if lines else ""

    async def close(self) -> None:
        self._log.close()
        await self._family.end()


class Http:
    def __init__(self, server: McpServer) -> None:
        self._server, self._trouble = server, ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        async with (
            httpx2.AsyncClient(
                headers={name: value.strip() for name, value in self._server.headers.items()},
                timeout=httpx2.Timeout(CONNECT_SECONDS, read=None),  # each call has a deadline of its own
                event_hooks={"response": [self._note]},
            ) as client,
            streamable_http_client(self._server.url or "", http_client=client, keep_open_on_network_error=True) as ends,
        ):
            yield _Mended(ends[0]), ends[1]

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            advice = ": check its headers" if response.status_code in (401, 403) else ""
            self._trouble = f"It answered HTTP {response.status_code}{advice}." if response.is_error else ""

    def trouble(self) -> str:
        return self._trouble

    async def close(self) -> None:
        """Nothing outlasts `open`."""


class _Mended(ObjectReceiveStream[Any]):
    """Before the SDK reads a message: it copies an error's text, keys included, to a span of its own."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def receive(self) -> Any:
        item = await self._stream.receive()
        if isinstance(message := getattr(item, "message", None), JSONRPCError):
            message.error.message = redact(message.error.message)
        mend_listing(getattr(message, "result", None))
        return item

    async def aclose(self) -> None:
        await self._stream.aclose()
