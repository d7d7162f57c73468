"""`harness serve --otlp-port`, in a real process."""

import gzip
import json
import os
from base64 import b64decode
from pathlib import Path

import httpx
import pytest
from google.protobuf.json_format import MessageToJson

from foreign.capture import FRAMEWORKS, TASKS, run_agent
from foreign.captured import export, receiver, request_of
from foreign.test_received_runs import ENDINGS, ending
from harness import UsageError, find_runs
from harness.analysis.foreign.importing import holds_spans, import_spans
from harness.web.receiver import receiving
from harness_telemetry import journal
from support.cli import harness, wait_for

PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json"}


def as_json(name):
    def with_hex_ids(fields):
        return fields | {
            key: b64decode(fields[key]).hex() for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}
        }

    return json.dumps(
        json.loads(MessageToJson(request_of(name), use_integers_for_enums=True), object_hook=with_hex_ids)
    )


def test_what_was_acknowledged_survives_a_kill_and_is_counted_once():
    with receiver() as first:
        packed = gzip.compress(export("pydantic_ai"))
        assert httpx.post(first.url, content=packed, headers=PROTOBUF | {"content-encoding": "gzip"}).status_code == 200
        first.kill()
    with receiver() as second:
        assert httpx.post(second.url, content=as_json("strands"), headers=JSON).json() == {}
        wait_for(lambda: len(list(find_runs())) == 10)
        counted = 'harness_tasks_total{agent="stockroom",origin="live",outcome="success",variant="_received"} 2.0'
        wait_for(lambda: counted in httpx.get(second.metrics).text)
    Path("spans.json").write_text(as_json("langgraph"))
    assert len(harness("import", "spans.json").out.split()) == 5


def test_the_door_is_guarded(monkeypatch):
    assert "HARNESS_VIEWER_TOKEN" in harness("serve", "--host", "0.0.0.0", "--otlp-port", 0).complaint
    monkeypatch.setenv("HARNESS_VIEWER_TOKEN", "open-sesame")
    with receiving(journal.connect(journal.locate()), "127.0.0.1", 0) as url:
        allowed = PROTOBUF | {"authorization": "Bearer open-sesame"}
        cases = [
            (b"", allowed, 200),
            (b"", PROTOBUF, 401),
            (b"", allowed | {"host": "rebound.example"}, 400),
            (b"{}", allowed | {"content-type": "text/plain"}, 415),
            (b"\xff\xff", allowed, 400),
            (b"[" * 100_000, allowed | JSON, 400),
            (b'{"resourceSpans": 7}', allowed | JSON, 400),
            (b"not gzip", allowed | {"content-encoding": "gzip"}, 400),
            (gzip.compress(bytes(40_000_000), 1), allowed | {"content-encoding": "gzip"}, 413),
        ]
        assert [httpx.post(url, content=body, headers=headers).status_code for body, headers, _ in cases] == [
            each[2] for each in cases
        ]
        nameless = {"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "no ids"}]}]}]}
        said = httpx.post(url, content=json.dumps(nameless), headers=allowed | JSON).json()
        assert said["partialSuccess"]["rejectedSpans"] == "1"


@pytest.mark.parametrize("form", ["protobuf", "gzip", "json", "lines"])
def test_a_file_of_spans_is_read_in_each_form(form):
    lines = as_json("pydantic_ai") + "\n" + as_json("strands")
    forms = {"protobuf": export("strands"), "gzip": gzip.compress(export("strands"))}
    (path := Path("spans")).write_bytes(forms.get(form) or (lines if form == "lines" else as_json("strands")).encode())
    opened = journal.connect(journal.locate())
    assert holds_spans(path) and len(import_spans(opened, path)) == (10 if form == "lines" else 5)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UsageError, match="damaged"):
        import_spans(opened, path)


@pytest.mark.skipif(
    not os.environ.get("FRAMEWORKS_PYTHON"), reason="FRAMEWORKS_PYTHON names no interpreter that has them"
)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_framework_itself(framework):
    with receiver() as process:
        run_agent(os.environ["FRAMEWORKS_PYTHON"], framework, process.url, TASKS.values())
        wait_for(lambda: len(list(find_runs())) == 5)
    assert list(map(ending, find_runs()))[::-1] == ["success answered none", *ENDINGS[framework]]
