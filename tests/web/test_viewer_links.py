"""The viewer beside real neighbours: Jaeger, a worker, and an address that other machines could reach."""

import re
import socket
import subprocess
from ipaddress import ip_address
from pathlib import Path

import httpx
import psutil
from viewed import run, viewer

from support.cli import finish, harness, on, started, wait_for
from support.exporter import serving
from support.fleet import temporal_server
from support.jaeger import jaeger_with
from support.otlp import Receiver
from support.provider import call

TOKEN = "a-token-for-the-viewer"
TOOLS = '''
import asyncio, os
from harness import tool

@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "paid"

@tool(timeout=100)
async def linger() -> str:
    """Wait to be let go."""
    while not os.path.exists("go"):
        await asyncio.sleep(0.02)
    return "let go"
'''


def test_each_link_to_jaeger_opens_the_trace_of_that_run(serve, tmp_path):
    Path("tools.py").write_text(TOOLS)
    flags = *on(serve(lambda request: "Done." if request.results else call("pay"))), "--tools", "tools.py"
    with Receiver() as receiver:
        for name in ("one", "two"):
            harness("run", "Pay.", "--run-id", name, *flags, env=receiver.env)
        assert harness("approve", "two", env=receiver.env).status == 0
        assert harness("resume", "two", env=receiver.env).status == 0

    with jaeger_with(receiver, tmp_path) as jaeger, serving(env={"HARNESS_JAEGER_URL": jaeger}) as served:

        def roots_behind_the_links(name):
            page = httpx.get(f"{served.viewer}/runs/{name}").text
            for link in set(re.findall(rf'href="({jaeger}/[^"]+)"', page)):
                assert "Jaeger UI" in httpx.get(link).raise_for_status().text
                # That page is the same for any id, and fills itself from this address.
                (trace,) = httpx.get(link.replace("/trace/", "/api/traces/")).raise_for_status().json()["data"]
                for span in trace["spans"]:
                    if span["operationName"].startswith("invoke_agent"):
                        tags = {each["key"]: each["value"] for each in span["tags"]}
                        yield tags["harness.run_id"], tags["harness.outcome"]

        assert sorted(roots_behind_the_links("one")) == [("one", "paused")]
        assert sorted(roots_behind_the_links("two")) == [("two", "paused"), ("two", "success")]


def test_a_workers_run_shows_from_when_it_is_taken_until_it_is_done(on_postgres, serve, monkeypatch):
    Path("tools.py").write_text(TOOLS)
    provider = serve(lambda request: request.results[-1] if request.results else call("linger"))
    with temporal_server() as address, viewer() as url, httpx.Client(base_url=url) as client:
        monkeypatch.setenv("HARNESS_TEMPORAL", address)
        assert harness("submit", "Wait.", "--run-id", "queued", "--conversation", "chat").status == 0
        waiting = client.get("/runs/queued")  # only the queue knows of it so far
        assert waiting.status_code == 404 and "has no run" in waiting.text

        with started("worker", *on(provider), "--tools", "tools.py", stderr=subprocess.DEVNULL):
            wait_for(lambda: re.search(r"(?s)Waiting for.*<b>linger</b>", client.get("/runs/queued").text))
            assert "dequeue" in client.get("/runs/queued").text
            assert 'href="/runs/queued"' in client.get("/runs?outcome=unfinished").text
            assert "The run is under way." in client.get("/conversation?name=chat").text

            Path("go").touch()
            wait_for(lambda: "The model answered." in client.get("/runs/queued").text)
            assert 'href="/runs/queued"' in client.get("/runs?outcome=success").text
            assert ">let go<" in client.get("/conversation?name=chat").text


def test_on_every_interface_it_answers_only_with_the_token():
    run("one", "A private answer.", conversation="chat")
    command = "serve", "--host", "0.0.0.0", "--port", 0, "--metrics-port", 0
    with started(*command, env={"HARNESS_VIEWER_TOKEN": TOKEN}) as process:
        said = process.stderr.readline().decode()
        port = int(re.search(r"http://0\.0\.0\.0:(\d+)", said)[1])
        listening = {each.laddr for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"}
        assert {ip for ip, own in listening if own == port} == {"0.0.0.0"}
        assert {ip for ip, own in listening if own != port} == {"127.0.0.1"}  # the metrics, which have no token

        paths = ["/", "/runs/one", "/changes", "/conversation?name=chat", "/style.css"]
        for host in own_addresses():
            with httpx.Client(base_url=f"http://{host}:{port}", trust_env=False) as client:
                refused = [client.get(path, auth=auth) for path in paths for auth in (None, ("anyone", "wrong"))]
                assert {each.status_code for each in refused} == {401}
                assert not any("private" in each.text for each in refused)
                assert {client.get(path, auth=("anyone", TOKEN)).status_code for path in paths} == {200}
                assert "A private answer." in client.get("/runs/one", auth=("anyone", TOKEN)).text
        process.terminate()
        done = finish(process)
    assert (done.status, TOKEN in said + done.out + done.err) == (0, False)


def own_addresses():
    """Loopback, and one more of this machine's own if it has any."""
    is_up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = [each for name in is_up for each in psutil.net_if_addrs()[name] if each.family == socket.AF_INET]
    others = [each.address for each in found if not ((ip := ip_address(each.address)).is_loopback or ip.is_link_local)]
    return ["127.0.0.1", *sorted(others)[:1]]
