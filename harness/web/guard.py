"""Who may ask, and for what. Every request passes here first."""

import base64
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {  # unless a page sets its own
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",  # a browser's cache would be a copy that `harness forget` cannot reach
}


@dataclass(frozen=True)
class Access:
    names: frozenset[str]
    is_public: bool
    token: str = field(repr=False)

    def knows_host(self, header: str) -> bool:
        """Another site can point a name of its own at this machine, and so read it. An address cannot be pointed."""
        if not (found := _HOST.fullmatch(header.lower())):
            return False
        name = found[1] or found[2]
        with suppress(ValueError):
            return ip_address(name).is_loopback or self.is_public
        return name in self.names

    def admits(self, authorization: str) -> bool:
        """The token comes in a header, never in an address, so no history or access log holds it."""
        scheme, _, credentials = authorization.partition(" ")
        given = b""
        if scheme.lower() == "bearer":
            given = credentials.strip().encode("latin-1")
        elif scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(credentials).partition(b":")[2]
        return not self.token or hmac.compare_digest(given, self.token.encode(errors="surrogateescape"))


class Guard:
    def __init__(self, application: ASGIApp, access: Access, methods: tuple[str, ...]) -> None:
        self._application, self._access, self._methods = application, access, methods

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(scope) or self._application)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._access.knows_host(headers.get("host", "")):
            return PlainTextResponse("The viewer does not answer to that host name: use its address.\n", 400)
        if not self._access.admits(headers.get("authorization", "")):
            challenge = {"WWW-Authenticate": 'Basic realm="harness", charset="UTF-8"'}
            return PlainTextResponse("Give HARNESS_VIEWER_TOKEN as the password, with any name.\n", 401, challenge)
        if scope["method"] not in self._methods:
            words = "This port only takes spans."
            if "GET" in self._methods:
                words = "The viewer only takes reviews." if "POST" in self._methods else "The viewer is read-only."
            return PlainTextResponse(f"{words}\n", 405, {"Allow": ", ".join(self._methods)})
        return None
