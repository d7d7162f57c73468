"""Starts the `harness` command from a process that has already done the imports, which are most of its start.

Each command is still a process of its own, and exits as Python does. `support.cli.started` gives a new interpreter.
"""

import gc
import importlib
import json
import os
import runpy
import socket
import sys

LIBRARIES = (
    "aiohttp docstring_parser httpx jinja2 msgspec opentelemetry.exporter.otlp.proto.http.trace_exporter "
    "opentelemetry.sdk.trace.export prometheus_client psutil psycopg psycopg_pool pydantic_settings rich.console "
    "rich.progress structlog typer "
    "harness.agent harness.analysis.changes harness.analysis.prove harness.blame harness.cli harness.cli.agents "
    "harness.cli.foreground harness.evals.experiment harness.evals.report harness_telemetry.otlp.setup"
)


def next_command(line):
    """Returns only in the child that is to run it."""
    while True:
        request, streams, *_ = socket.recv_fds(line, 2**20, 3)
        if not request:
            sys.exit()
        if not (child := os.fork()):
            line.close()
            return json.loads(request), streams
        for stream in streams:
            os.close(stream)
        line.send(str(child).encode())
        line.send(str(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])).encode())


if __name__ == "__main__":
    for library in LIBRARIES.split():
        importlib.import_module(library)
    gc.freeze()  # or each command would walk all of this, and copy its pages
    (arguments, variables, folder), streams = next_command(socket.socket(fileno=int(sys.argv[1])))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    sys.argv = ["harness", *arguments]
    runpy.run_module("harness", run_name="__main__", alter_sys=True)
