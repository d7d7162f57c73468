"""One server for one run. A single task opens and closes it, as the SDK's cancel scopes demand."""

import asyncio
import logging
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError

from harness.errors import ToolError, suggest
from harness.tools.mcp.content import content_of
from harness.tools.mcp.server import McpServer
from harness.tools.mcp.transports import Http, Stdio
from harness.tools.values import Parts
from harness_telemetry.redaction import sentence

MOST_PAGES = 200
MOST_TOOLS = 1000

logger = logging.getLogger("harness")


class Connection:
    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.tools: list[types.Tool] = []
        # Why it did not start, or "" once it has.
        self.failure: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._client: Client | None = None
        self._transport: Stdio | Http
        self._scope, self._turn = anyio.CancelScope(), asyncio.Lock()
        self.owner = asyncio.create_task(self._own(), name=f"harness-mcp-{server.name}")

    def stop(self) -> None:
        """Not `owner.cancel()`, which would break through the shield around the SDK's own clean-up."""
        self._scope.cancel()

    async def call(self, name: str, only_reads: bool, arguments: dict[str, Any]) -> str | Parts:
        """The harness runs idempotent calls together, but one of them may write what the next one reads."""
        async with self._turn:
            if not only_reads:
                return await self._call(name, arguments, " The call may have taken effect.")
        return await self._call(name, arguments, "")

    async def _call(self, name: str, arguments: dict[str, Any], doubt: str) -> str | Parts:
        lost = f"The connection to the MCP server {self.server.name} is lost."
        if not self._client:
            raise ConnectionError(lost)
        try:
            result = await self._client.call_tool(name, arguments)
        except ConnectionClosedError:
            raise ConnectionError(f"{lost}{doubt} {self._transport.trouble()}".strip()) from None
        except MCPError as error:
            if error.code == types.INVALID_PARAMS:
                raise ToolError(error.message) from None
            raise
        if result.is_error:
            raise ToolError(content_of(result) or "The server gave no reason.")
        return content_of(result)

    async def _own(self) -> None:
        try:
            self._transport = Http(self.server) if self.server.url else Stdio(self.server)
        except OSError as error:
            return self._report(self._explain(error))
        try:
            with self._scope:
                self._scope.deadline = anyio.current_time() + self.server.start_timeout
                await self._serve()
            self._report(f"it gave no answer in {self.server.start_timeout:g} s. {self._transport.trouble()}")
        except Exception as error:
            if self.failure.done():
                logger.warning("harness: MCP server %s: %s", self.server.name, sentence(self._explain(error)))
            self._report(f"{self._explain(error).rstrip('.')}. {self._transport.trouble()}")
        finally:
            self._client = None
            self._report("it was stopped.")
            await self._transport.close()

    async def _serve(self) -> None:
        async with Client(self._transport.open(), cache=None) as client:
            self._client, self.tools = client, self._chosen(await _listed(client))
            self._scope.deadline = float("inf")
            self._report("")
            await anyio.sleep_forever()

    def _chosen(self, listed: dict[str, types.Tool]) -> list[types.Tool]:
        wanted = dict.fromkeys(listed if self.server.tools is None else self.server.tools)
        if missing := [name for name in wanted if name not in listed]:
            raise LookupError(f"it has no tool {missing[0]!r}. {suggest(missing[0], listed)}")
        return [listed[name] for name in wanted]

    def _report(self, failure: str) -> None:
        if not self.failure.done():
            self.failure.set_result(failure)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, FileNotFoundError) and self.server.command:
            advice = " (its arguments belong in args)" if " " in str(self.server.command) else ""
            return f"the command {self.server.command} was not found{advice}"
        if isinstance(error, ConnectionClosedError):
            return f"it cannot be reached ({error.__cause__ or error})" if self.server.url else "it exited"
        return str(error) or type(error).__name__


async def _listed(client: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    if client.server_capabilities.tools is None:
        return tools
    cursor = None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {each.name: each for each in page.tools}
        if len(tools) > MOST_TOOLS:
            raise OverflowError(f"it lists more than {MOST_TOOLS:,} tools")
        if not (cursor := page.next_cursor):
            return tools
    raise OverflowError(f"its list of tools has more than {MOST_PAGES} pages")
