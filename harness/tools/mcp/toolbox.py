"""The servers of one run, and their tools under names that providers accept."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import TYPE_CHECKING

from harness.tools.declare import Tool
from harness.tools.mcp.server import McpServer
from harness.tools.names import LONGEST_NAME, plain_name, with_digest

if TYPE_CHECKING:
    from mcp import types

    from harness.tools.mcp.connection import Connection


class StartFailure(Exception):
    pass


class Toolbox:
    def __init__(self) -> None:
        self._connections: list[Connection] = []

    async def open(self, servers: Iterable[McpServer], taken: Collection[str]) -> dict[str, Tool]:
        """Raises StartFailure. Whatever happens, `aclose` must follow."""
        from harness.tools.mcp.connection import Connection

        self._connections = list(map(Connection, servers))
        starting = {each.failure: each.server for each in self._connections}
        while starting:
            done, _ = await asyncio.wait(starting, return_when=asyncio.FIRST_COMPLETED)
            for failure in done:
                server = starting.pop(failure)
                if why := failure.result():
                    raise StartFailure(f"The MCP server {server.name} did not start: {why}")
        return _named([(each, listed) for each in self._connections for listed in each.tools], taken)

    async def aclose(self) -> None:
        """Cancellation waits until the servers are gone. Every wait of their owners is bounded."""
        cancellation = None
        for each in self._connections:
            each.stop()
        while owners := [each.owner for each in self._connections if not each.owner.done()]:
            try:
                await asyncio.wait(owners)
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation


def _named(offers: "list[tuple[Connection, types.Tool]]", taken: Collection[str]) -> dict[str, Tool]:
    uses = Counter([*taken, *(_acceptable(listed.name) for _, listed in offers)])
    tools: dict[str, Tool] = {}
    for connection, listed in offers:
        name, server = _acceptable(listed.name), connection.server.name
        if uses[name] > 1:
            name = _acceptable(f"{server}_{listed.name}")
            while uses[name]:
                name = with_digest(name, f"{server}/{listed.name}/{name}")
            uses[name] += 1
        tools[name] = _tool(connection, listed, name)
    return tools


def _acceptable(name: str) -> str:
    plain = plain_name(name)
    return plain if len(plain) <= LONGEST_NAME else with_digest(plain, name)


def _tool(connection: "Connection", listed: "types.Tool", name: str) -> Tool:
    hints, server = listed.annotations, connection.server
    only_reads = bool(hints and hints.read_only_hint)
    return Tool(
        partial(connection.call, listed.name, only_reads),
        name=name,
        description=(listed.description or "").strip() or listed.title or listed.name or name,
        parameters=listed.input_schema,
        idempotent=only_reads or bool(hints and hints.idempotent_hint),
        approval=server.approval and not only_reads,
        timeout=server.timeout,
        threaded=False,
        fails=server.fails,
    )
