"""How many spans a second `harness serve --otlp-port` turns into runs on one core: `python benchmarks/receiver.py`.

The spans are those that the tests captured from the four frameworks, four fifths of whose runs fail.
"""

import gzip
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

CAPTURED = Path(__file__).parents[1] / "tests" / "foreign"
FRAMEWORKS = ("pydantic_ai", "openai_agents", "langgraph", "strands")


def exports(count):
    """Each has the twenty runs anew."""
    request = ExportTraceServiceRequest()
    for each in FRAMEWORKS:
        request.MergeFromString(gzip.decompress((CAPTURED / f"{each}.pb.gz").read_bytes()))
    spans = [span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans]
    data = request.SerializeToString()
    for _ in range(count):
        body = data
        for trace_id in {each.trace_id for each in spans}:
            body = body.replace(trace_id, os.urandom(16))
        yield body, len(spans)


def main(count):
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "harness", "serve", "--port", "0", "--metrics-port", "0", "--otlp-port", "0"]
        with subprocess.Popen(
            command, env=os.environ | {"HARNESS_HOME": home}, stderr=subprocess.PIPE, text=True
        ) as server:
            url = next(line.split()[-1] for line in server.stderr if "Spans are taken" in line)
            process, sent, memory = psutil.Process(server.pid), 0, []
            began = sum(process.cpu_times()[:2])
            with httpx.Client(headers={"content-type": "application/x-protobuf"}, timeout=60) as client:
                for body, spans in exports(count):
                    while (response := client.post(url, content=body)).status_code == 429:
                        time.sleep(0.5)
                    response.raise_for_status()
                    sent += spans
                    memory.append(process.memory_info().rss // 10**6)
            with closing(sqlite3.connect(Path(home) / "journal.db")) as journal:
                while journal.execute("SELECT count(*) FROM runs").fetchone()[0] < 20 * count:
                    time.sleep(0.2)
            seconds = sum(process.cpu_times()[:2]) - began
            print(
                f"{sent:,} spans became {20 * count:,} runs in {seconds:.1f} s of CPU: {sent / seconds:,.0f} a second."
            )
            early, midway = memory[count // 4], memory[count // 2]
            print(f"Memory, after a quarter, half and all of them: {early}, {midway} and {memory[-1]} MB.")
            server.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
