"""How to reach one MCP server, checked before anything starts."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NoReturn
from urllib.parse import parse_qsl, urlsplit

from harness.errors import UsageError
from harness.tools.failing import Fails, check_fails
from harness_telemetry.redaction import guard

LONGEST_WAIT = 3600  # seconds

_SECRET_NAME = re.compile(r"key|token|secret|passw|credential|cookie|auth(?!or(?!iz))|(?:^|_)(?:pat|pass|sig)$", re.I)
# A guarded value is redacted wherever it turns up, which would spoil a journal if it were a folder or a time zone.
_PLAIN_VALUE = re.compile(
    r"[A-Za-z_/ ,.-]{0,24}|[\d.:]+|(?:[/~.]|[A-Za-z]:\\).*|\w+://[\w.:-]+/?[a-z/]*(?:v\d/?)?|.*\.(?i:utf-?8)"
)
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class McpServer:
    """A program to start (`command`) or an endpoint to call (`url`). docs/mcp.md explains the options."""

    name: str
    _: KW_ONLY
    command: str | os.PathLike[str] | None = None
    args: Sequence[str | os.PathLike[str]] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | os.PathLike[str] | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    tools: Sequence[str] | None = None
    approval: bool = False
    timeout: float | None = None
    start_timeout: float = 60
    fails: Fails | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and 0 < len(self.name.strip()) <= 100):
            raise UsageError("An MCP server's name is text of 1 to 100 characters.")
        if bool(self.command) == bool(self.url):
            raise UsageError(f"The MCP server {self.name} needs either a command or a url.")
        self._check_kinds()
        for key in ("args", "env", "cwd") if self.url else ("headers",):
            if getattr(self, key):
                self._refuse(key, f"left out, because it has a {'url' if self.url else 'command'}")
        if self.url:
            self._check_endpoint(self.url)
        self._guard_secrets()

    def _check_kinds(self) -> None:
        for key in ("command", "cwd", "url"):
            if not (getattr(self, key) is None or _is_text(getattr(self, key))):
                self._refuse(key, "text")
        for key, items in (("args", self.args), ("tools", () if self.tools is None else self.tools)):
            if not (isinstance(items, list | tuple) and all(map(_is_text, items))):
                self._refuse(key, "a list of strings")
        for key, pairs in (("env", self.env), ("headers", self.headers)):
            if not (isinstance(pairs, Mapping) and all(isinstance(each, str) for each in (*pairs, *pairs.values()))):
                self._refuse(key, "a mapping of names to strings")
        for key, seconds in (("timeout", self.timeout), ("start_timeout", self.start_timeout)):
            is_valid = isinstance(seconds, int | float) and 0 < seconds <= LONGEST_WAIT
            if not (is_valid or (key, seconds) == ("timeout", None)):
                self._refuse(key, f"a number of seconds, above 0 and at most {LONGEST_WAIT}")
        if not isinstance(self.approval, bool):
            self._refuse("approval", "true or false")
        check_fails(f"the MCP server {self.name}", self.fails)

    def _check_endpoint(self, url: str) -> None:
        try:
            parts = urlsplit(str(url))
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            self._refuse("url", "an address that starts with http:// or https://")
        for name, value in self.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.strip().isprintable()):
                self._refuse(f"header {name!r}", "one line of ASCII, with no spaces in its name")

    def _guard_secrets(self) -> None:
        parts = urlsplit(self.url or "")
        guard(parts.password)
        for name, value in (*self.env.items(), *parse_qsl(parts.query)):
            guard_if_secret(name, value)
        for name, value in self.headers.items():
            if name.lower() not in _PLAIN_HEADERS:
                guard(value.strip())
                guard(value.strip().rpartition(" ")[2])  # the token of "Bearer token"

    def _refuse(self, key: str, wanted: str) -> NoReturn:
        raise UsageError(f"The {key} of the MCP server {self.name} must be {wanted}.")


def guard_if_secret(name: str, value: str) -> None:
    if _SECRET_NAME.search(name) or not _PLAIN_VALUE.fullmatch(value):
        guard(value.strip())


def _is_text(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
