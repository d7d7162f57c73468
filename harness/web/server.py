"""Listens for the viewer, and for the receiver of spans."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from harness.errors import UsageError
from harness.web.application import application
from harness.web.guard import Access, Guard
from harness.web.site import ConnectQueue, Site
from harness_telemetry.journal import Journal
from harness_telemetry.redaction import guard
from harness_telemetry.sinks import Sinks

TOKEN = "HARNESS_VIEWER_TOKEN"
CLOSING_SECONDS = 2


def viewing(
    journal: Journal,
    host: str,
    port: int,
    trace_link: Callable[[str], str],
    *,
    allows_writes: bool = False,
    connect_queue: ConnectQueue | None = None,
) -> AbstractContextManager[str]:
    # Reviews go to the process's own sinks, which also refuse a read-only journal here, before anyone has typed.
    if allows_writes and Sinks().journal is not journal:
        raise UsageError(f"To review the runs of {journal.database.name}, set HARNESS_JOURNAL to it.")
    methods = ("GET", "HEAD", "POST") if allows_writes else ("GET", "HEAD")
    site = Site(journal, trace_link, allows_writes, connect_queue)
    return listening(application(site), "viewer", host, port, methods)


@contextmanager
def listening(pages: ASGIApp, name: str, host: str, port: int, methods: tuple[str, ...]) -> Iterator[str]:
    """Serves from a thread, and yields its address."""
    token = os.environ.get(TOKEN, "").strip()
    if TOKEN in os.environ and not token:
        raise UsageError(f"The viewer's token is blank: set {TOKEN} to a secret, or unset it to serve without one.")
    guard(token)
    family, address = _resolve(host)
    is_public = not ip_address(address).is_loopback
    if is_public and not token:
        raise UsageError(f"Other machines could read every run at {host}: set {TOKEN}, or leave --host out.")
    names = {"localhost", host.lower(), *([socket.gethostname().lower()] if is_public else ())}
    guarded = Guard(pages, Access(frozenset(names), is_public, token), methods)
    config = uvicorn.Config(
        guarded,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    server, shown = uvicorn.Server(config), f"[{host}]" if ":" in host else host
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        raise UsageError(f"The {name} cannot listen on {shown}:{port}: {os.strerror(error.errno or 0)}.") from None
    # asyncio leaves Nagle's delay on for such a socket, which would add 40 ms to every page.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{shown}:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), name=f"harness-{name}", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join(CLOSING_SECONDS)


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    """IPv4 first, so that `localhost` is 127.0.0.1 everywhere."""
    try:
        return min((family, str(address[0])) for family, *_, address in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        raise UsageError(f"--host is {host!r}, which is not an address or a known name.") from None
