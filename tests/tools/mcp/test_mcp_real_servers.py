"""Servers on the official SDK: one over streamable HTTP, and a public one."""

import json
import os
import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

from harness import McpServer
from support.cli import wait_for
from support.provider import call
from support.services import binary
from support.shared import ROOT
from support.telemetry import journal_bytes

TOKEN = "plainlettersonly"


@pytest.fixture
def url():
    server = MCPServer("sums", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> str:
        """Add."""
        return f"{a + b}, says {TOKEN}"

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        is_let_in = scope["type"] != "http" or (b"authorization", f"Token {TOKEN}".encode()) in scope["headers"]
        await (inner if is_let_in else Response(status_code=401))(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=web.run, args=([listening],), daemon=True)
        thread.start()
        wait_for(lambda: web.started)
        yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        web.should_exit = True
        thread.join()


async def test_streamable_http_with_a_header_that_stays_out_of_the_journal(serve, agent_on, observed, url, home):
    refused = await agent_on(serve(), mcp_servers=McpServer("sums", url=url)).run("Go.")
    assert refused.outcome == "failure"
    assert "HTTP 401: check its headers" in observed.spans("invoke_agent")[0].status.description

    provider = serve(call("add", {"a": 2, "b": "3"}), "done")
    config = {"mcpServers": {"sums": {"url": url, "headers": {"Authorization": f"Token {TOKEN}"}}}}
    assert (await agent_on(provider, mcp_servers=config).run("Go.")).outcome == "success"
    assert provider.requests[1].results[0].startswith("5, says")
    assert b"5, says [redacted]" in journal_bytes(home)
    assert TOKEN.encode() not in journal_bytes(home)


async def test_the_public_time_server(serve, agent_on, monkeypatch):
    monkeypatch.setenv("PATH", str(ROOT / ".cache" / "mcp-server-time" / "bin"), prepend=os.pathsep)
    server = McpServer("time", command=binary("mcp-server-time"), args=["--local-timezone", "UTC"])
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    provider = serve([call("convert_time", noon), call("get_current_time", {"timezone": "No/Where"})], "done")
    result = await agent_on(provider, mcp_servers=server).run("Go.")
    converted, unknown = provider.requests[1].results
    assert "T21:00:00+09:00" in json.loads(converted)["target"]["datetime"]
    assert unknown.startswith("Refused: ")
    assert result.outcome == "success"
