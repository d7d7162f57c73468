"""A real Jaeger on loopback."""

import json
from contextlib import contextmanager

import httpx

from support.cli import wait_for
from support.services import binary, free_port, running
from support.zipkin_relay import relay

# By default each of these listens on every interface.
OTHER_LISTENERS = [
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "admin.http.host-port",
]


@contextmanager
def jaeger_with(receiver, folder):
    """The URL of a Jaeger that holds what the receiver was sent."""
    program = binary("jaeger-all-in-one")
    query, zipkin = (f"127.0.0.1:{free_port()}" for _ in range(2))
    flags = [f"--query.http-server.host-port={query}", f"--collector.zipkin.host-port={zipkin}"]
    flags += [f"--{name}=127.0.0.1:{free_port()}" for name in OTHER_LISTENERS]
    with running(program, *flags, ready=f"http://{query}", log=folder / "jaeger.log"):
        relay(receiver.requests, f"http://{zipkin}")
        wait_for(lambda: sum(len(each["spans"]) for each in search(f"http://{query}")) == len(receiver.spans))
        yield f"http://{query}"


def search(jaeger, tags=None):
    query = {"service": "traced-harness", "tags": json.dumps(tags or {})}
    return httpx.get(f"{jaeger}/api/traces", params=query, trust_env=False).raise_for_status().json()["data"]
