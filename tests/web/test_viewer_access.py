import re
import socket
import subprocess
import sys

import httpx
import pytest
from viewed import run, viewer

from harness import UsageError
from harness.web.guard import Access
from support.cli import finish, harness, started
from support.exporter import serving

TOKEN = "a-token-for-the-viewer"


def test_it_only_reads_and_only_under_its_own_names():
    with viewer() as url, httpx.Client(base_url=url) as client:
        hosts = ["localhost:9", "[::1]:8400", "other.test", "localhost.other.test", "other.test@localhost", "192.0.2.1"]
        assert [client.get("/", headers={"Host": host}).status_code for host in hosts] == [200] * 2 + [400] * 4
        methods = ["HEAD", "POST", "PUT", "DELETE", "OPTIONS"]
        assert [client.request(method, "/").status_code for method in methods] == [200] + [405] * 4
        for path in ("/", "/absent"):
            assert client.get(path).headers["Content-Security-Policy"].startswith("default-src 'none';")


def test_a_public_viewer_knows_addresses_and_its_own_names():
    access = Access(frozenset({"build"}), is_public=True, token=TOKEN)
    assert list(map(access.knows_host, ["192.0.2.1:8400", "BUILD:8400", "other.test", ""])) == [True] * 2 + [False] * 2


def test_the_command_serves_the_viewer_and_the_metrics_apart():
    result = run("one", "Done.")
    with serving(env={"HARNESS_JAEGER_URL": "http://127.0.0.1:1234"}) as served:
        assert f'"http://127.0.0.1:1234/trace/{result.trace_id}"' in httpx.get(f"{served.viewer}/runs/one").text
        assert httpx.get(served.metrics.replace("metrics", "runs/one")).status_code == 404
        assert served.total("harness_tasks_total") == 1


def test_with_a_token_every_request_needs_it_and_nothing_prints_it():
    with started("serve", "--port", 0, "--metrics-port", 0, env={"HARNESS_VIEWER_TOKEN": TOKEN}) as process:
        said = process.stderr.readline().decode()
        with httpx.Client(base_url=re.search(r"http://127\.0\.0\.1:\d+", said)[0]) as client:
            refused = [client.get(path) for path in ("/", "/style.css", "/absent", f"/?token={TOKEN}")]
            refused += [client.get("/", auth=(TOKEN, "wrong")), client.get("/", headers={"Authorization": "Basic ="})]
            assert [response.status_code for response in refused] == [401] * 6
            assert client.get("/", auth=("anyone", TOKEN)).status_code == 200
            assert client.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        process.terminate()
        done = finish(process)
    assert (done.status, TOKEN in said + done.out + done.err) == (0, False)


def test_a_public_address_without_a_token_is_refused():
    refused = harness("serve", "--host", "0.0.0.0", "--port", 0, "--metrics-port", 0)
    assert "set HARNESS_VIEWER_TOKEN" in refused.complaint


@pytest.mark.parametrize("token", ["", " \n"])
def test_a_blank_token_is_refused_on_loopback_too(monkeypatch, token):
    monkeypatch.setenv("HARNESS_VIEWER_TOKEN", token)
    with pytest.raises(UsageError, match="token is blank"), viewer():
        pass


def test_the_viewers_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            f"viewer cannot listen on 127.0.0.1:{port}"
            in harness("serve", "--port", port, "--metrics-port", 0).complaint
        )


def test_a_damaged_journal_is_named(home):
    home.mkdir()
    (home / "journal.db").write_bytes(b"not a database" * 100)
    assert "is damaged" in harness("serve", "--port", 0, "--metrics-port", 0).complaint


@pytest.mark.parametrize("arguments", [["--help"], ["serve", "--help"]])
def test_help_loads_no_web_server(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "harness", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "harness.cli.operate.serve" in imports and not re.search("starlette|uvicorn", imports)
