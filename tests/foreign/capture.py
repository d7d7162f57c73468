"""Runs each framework's agent through five endings, and keeps its spans for the tests.

python tests/foreign/capture.py PYTHON, where that interpreter has the packages in requirements.txt.
"""

import gzip
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support.provider import Provider, Raw, Say, call, refusal  # noqa: E402

FRAMEWORKS = ("pydantic_ai", "openai_agents", "langgraph", "strands")
TASKS = {
    "success": "How many of teapot are on shelf 3?",
    "crash": "How many of lamp are on shelf 3?",
    "bad_arguments": "How many of kettle are on shelf 3?",
    "loop": "How many of vase are on shelf 3?",
    "outage": "How many of clock are on shelf 3?",
}


def reply(request):
    item = re.search(r"of (\w+) are", str(request["messages"]))[1]
    if item == "clock":
        return refusal(503, "The server is overloaded.")
    if item == "kettle":
        return call("stock", {"item": item, "shelf": "top"})
    if item == "vase" or not request.results:
        return call("stock", {"item": item, "shelf": 3})
    return "There are 7." if "has 7" in str(request.results[-1]) else "I could not find out."


class LenientProvider(Provider):
    """The frameworks' SDKs want fields that we do without, and send forms of content that we do not."""

    def respond(self, request):
        said = reply(request)
        if isinstance(said, Raw):
            return said
        say = Say(said) if isinstance(said, str) else Say(calls=[{**said, "type": "function"}])
        say.usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
        rendered = self.render(say, request)
        head = '{"id": "1", "object": "chat.completion", "created": 1, "model": "scripted", "choices": [{"index": 0, '
        rendered.body = rendered.body.replace('{"choices": [{', head)
        return rendered


def run_agent(python, framework, otlp_url, tasks, **variables):
    provider = LenientProvider()
    command = [python, HERE / "frameworks.py", framework, provider.url, otlp_url]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "OTEL_"))}
    subprocess.run(command, input="\n".join(tasks), text=True, check=True, env=environment | variables)
    provider.close()


def _without_paths(request):
    """A stack trace names the machine's folders."""
    for resource in request.resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            span.status.message = span.status.message.partition("Traceback (most")[0]
            for event in span.events:
                kept = [each for each in event.attributes if each.key != "exception.stacktrace"]
                del event.attributes[:]
                event.attributes.extend(kept)
    return request


def capture(python, framework, name, **variables):
    whole = ExportTraceServiceRequest()

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            whole.MergeFromString(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run_agent(python, framework, f"http://127.0.0.1:{server.server_port}/v1/traces", TASKS.values(), **variables)
        server.shutdown()
    (HERE / f"{name}.pb.gz").write_bytes(gzip.compress(_without_paths(whole).SerializeToString(), mtime=0))


if __name__ == "__main__":
    for each in FRAMEWORKS:
        capture(sys.argv[1], each, each)
    for each in FRAMEWORKS[:3]:
        capture(sys.argv[1], each, f"{each}-hidden", HIDE_CONTENT="1")
