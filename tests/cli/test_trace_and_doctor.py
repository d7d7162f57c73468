import json
from pathlib import Path

import httpx
import pytest

from support.cli import harness, on
from support.exporter import serving
from support.otlp import Receiver, dead_endpoint, exporting_to
from support.provider import refusal
from support.services import binary, free_port, running


def test_a_trace_sent_later_equals_the_one_sent_live(serve):
    with Receiver() as live, Receiver() as later:
        harness("run", "Hi", *on(serve(refusal(429, "Wait"), refusal(402, "Pay"))), "--tag", "a=b", env=live.env)
        assert harness("trace", "last", env=later.env).status == 0
    assert len(live.spans) == len(later.spans) == 6
    assert {span.span_id: span for span in later.spans} == {span.span_id: span for span in live.spans}


def test_a_run_made_with_no_collector_exports_to_a_file_with_hex_ids(serve):
    result = harness("run", "Hi", *on(serve("Hello.")), "--json").json
    assert harness("trace", "last", "-o", "trace.json").status == 0
    spans = json.loads(Path("trace.json").read_text())["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert {each["traceId"] for each in spans} == {result["trace_id"]}
    assert {each.get("parentSpanId") for each in spans} - {each["spanId"] for each in spans} == {None}
    with dead_endpoint() as url:
        done = harness("trace", "last", env=exporting_to(url) | {"OTEL_EXPORTER_OTLP_TIMEOUT": 0.2})
    assert (done.status, "--output" in done.err) == (1, True)


def findings(done):
    return {line.split()[1]: line.split()[0] for line in done.out.splitlines()}


def test_the_doctor_passes_a_working_set_up_and_its_alert_arrives(serve, tmp_path):
    Path("am.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]\n")
    url = f"http://127.0.0.1:{free_port()}"
    flags = [
        "--config.file=am.yml",
        "--storage.path=am",
        "--cluster.listen-address=",
        f"--web.listen-address={url[7:]}",
    ]
    alertmanager = running(
        binary("prometheus-alertmanager", "alertmanager"), *flags, ready=f"{url}/-/ready", log=tmp_path / "log"
    )
    with Receiver() as receiver, serving() as served, alertmanager:
        places = "--exporter", served.metrics, "--alertmanager", url, "--test-alert"
        done = harness("doctor", *on(serve("OK")), *places, env=receiver.env)
        assert [each["labels"]["alertname"] for each in httpx.get(f"{url}/api/v2/alerts").json()] == [
            "HarnessTestAlert"
        ]
    assert (done.status, len(findings(done)), len(receiver.spans)) == (0, 6, 1)


@pytest.mark.parametrize(
    ("status", "subject", "remedy"), [(401, "key", "HARNESS_API_KEY"), (404, "endpoint", "--model")]
)
def test_the_doctor_says_what_to_fix(serve, status, subject, remedy):
    with dead_endpoint() as url:
        env = exporting_to(url) | {"OTEL_EXPORTER_OTLP_TIMEOUT": 0.2}
        done = harness("doctor", *on(serve(refusal(status, "No."))), "--exporter", url, env=env)
    assert [name for name, verdict in findings(done).items() if verdict == "fix"] == [subject, "collector", "exporter"]
    assert (done.status, remedy in done.out, "harness serve" in done.out) == (1, True, True)
