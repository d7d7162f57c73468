"""Connections end with their event loop, and stay with their process."""

import asyncio
import gc
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Model
from harness.model import tokenizer
from harness.model.request import Request

# A loop that is closed abruptly has asyncio warn of its transports.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


class KeepAlive(BaseHTTPRequestHandler):
    """Answers with the client's port."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = b'{"choices": [{"message": {"content": "%d"}}]}' % self.client_address[1]
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))

    def finish(self):
        self.server.hung_up.set()


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), KeepAlive) as server:
        server.hung_up, server.model = threading.Event(), Model("m", base_url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def port(server):
    async with asyncio.timeout(5):
        return (await server.model.send(Request(()))).text


def in_a_child(work):
    """Its exit status is 0 if `work` gave something true."""
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(15)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return child


@pytest.mark.parametrize("ending", ["shut down", "closed", "abandoned"])
def test_a_loop_leaves_no_connection_open(server, caplog, ending):
    loop = asyncio.new_event_loop()
    assert loop.run_until_complete(port(server)) == loop.run_until_complete(port(server))
    if ending == "shut down":
        loop.run_until_complete(loop.shutdown_asyncgens())
    if ending == "abandoned":
        del loop
        gc.collect()
    else:
        loop.close()
    assert server.hung_up.wait(5)
    gc.collect()
    assert "Unclosed" not in caplog.text


@forks
def test_a_child_neither_uses_nor_closes_its_parents_connection(server):
    with asyncio.Runner() as runner:
        first = runner.run(port(server))

        def work():
            own = runner.run(port(server))
            runner.get_loop().run_until_complete(runner.get_loop().shutdown_asyncgens())
            return own != first

        assert os.waitpid(in_a_child(work), 0)[1] == 0
        assert runner.run(port(server)) == first


@forks
def test_a_child_does_not_keep_its_parents_connection_open(server):
    with asyncio.Runner() as runner:
        runner.run(port(server))
        child = in_a_child(signal.pause)
    try:
        assert server.hung_up.wait(5)
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


@forks
def test_a_child_can_load_a_vocabulary_while_its_parent_does(monkeypatch, tmp_path):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    with tokenizer._lock:
        assert os.waitpid(in_a_child(lambda: tokenizer.load("cl100k_base")), 0)[1] == 0
