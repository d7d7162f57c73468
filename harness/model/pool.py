"""One pool of connections for each event loop. It ends with its loop, however that ends, so users close nothing."""

import asyncio
import os
import socket
from collections.abc import AsyncGenerator
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING, Any
from weakref import WeakSet, WeakValueDictionary

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECT_SECONDS = 15
_NEVER = 1e9  # seconds


class _Pool:
    """Only a timer of its loop refers to it, so it goes when the loop is closed or collected."""

    def __init__(self) -> None:
        import aiohttp

        self.sockets = sockets = WeakSet[socket.socket]()

        def new_socket(address: Any) -> socket.socket:
            sockets.add(made := socket.socket(*address[:3]))
            return made

        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=new_socket),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self.closer = _close_at_shutdown(self.session)

    def __del__(self) -> None:
        if not hasattr(self, "session") or self.session.closed:
            return
        # The loop runs no more, so aiohttp can only mark the session as closed.
        sockets = list(self.sockets)
        with suppress(StopIteration, RuntimeError):
            self.session.close().send(None)
        for each in sockets:
            each.close()


_pools = WeakValueDictionary[int, _Pool]()
_inherited: list[_Pool] = []


async def session() -> "ClientSession":
    loop = asyncio.get_running_loop()
    pool = _pools.get(id(loop))
    if pool is None or pool.session.closed:
        pool = _pools[id(loop)] = _Pool()
        # An empty context, or the timer would keep the first run's variables.
        loop.call_later(_NEVER, id, pool, context=Context())
        await anext(pool.closer)
    return pool.session


async def _close_at_shutdown(session: "ClientSession") -> AsyncGenerator[None, None]:
    # `asyncio.run` closes open async generators while its loop still runs, which allows an orderly goodbye.
    process = os.getpid()
    try:
        yield
    finally:
        if os.getpid() == process:
            await session.close()


def _leave_to_the_parent() -> None:
    """A forked child lets go of each connection without a word. The descriptors stay taken, but lead nowhere."""
    pools = list(_pools.values())
    _inherited.extend(pools)
    _pools.clear()
    for descriptor in [each.fileno() for pool in pools for each in pool.sockets if each.fileno() >= 0]:
        with socket.socket(socket.AF_UNIX) as unconnected:
            os.dup2(unconnected.fileno(), descriptor, inheritable=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
