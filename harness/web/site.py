"""What every page is given: the journal, and the way to answer."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from harness.analysis.examples import Examples
from harness.analysis.explain import ExplainedRun
from harness.web import detail
from harness.web.rendering import render
from harness_telemetry.journal import Journal, JournalError, RunRow


class Queue(Protocol):
    async def resume(self, run_id: str) -> None: ...


ConnectQueue = Callable[[], Awaitable[Queue]]


@dataclass(frozen=True)
class Site:
    journal: Journal
    trace_link: Callable[[str], str]
    allows_writes: bool = False
    connect_queue: ConnectQueue | None = None  # for a paused run that came from a queue
    form_token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    examples: Examples = field(default_factory=Examples)

    def stored(self, name: str) -> ExplainedRun:
        return ExplainedRun(self.journal, self.row(name))

    def row(self, name: str) -> RunRow:
        if row := self.journal.get(name):
            return row
        try:
            return self.journal.find(name)
        except JournalError as error:  # the journal has just answered, so the name is at fault
            raise HTTPException(404, str(error)) from None

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        helpers = {"trace_link": self.trace_link, "speaker": detail.speaker, "message_text": detail.message_text}
        return HTMLResponse(render(template, allows_writes=self.allows_writes, **helpers, **values), status)


Handler = Callable[[Site, Request], Response]
