"""The viewer's addresses, and what each one shows."""

from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from harness.analysis.stored_run import StoredRun
from harness.attachments import IMAGES, PDF
from harness.errors import UsageError
from harness.web import context, detail, listing
from harness.web.comparison import MOST_PARTS, compare
from harness.web.paging import page_of
from harness.web.plot import plot
from harness.web.rendering import render, spelled
from harness.web.waterfall import waterfall
from harness_telemetry.events import Attached, Event, ModelCalled
from harness_telemetry.journal import Journal, JournalError, RunRow
from harness_telemetry.redaction import sentence

BARS_PER_PAGE = 400
ENTRIES_PER_PAGE = 200
BLOCKS_PER_PAGE = 100
STEPS_PER_PAGE = 25
MOST_CHILDREN = 20


class Pages:
    """Handlers are synchronous, so Starlette runs them in threads and a slow page holds no other up."""

    def __init__(self, journal: Journal, trace_link: Callable[[str], str]) -> None:
        self._journal, self._trace_link = journal, trace_link

    def application(self) -> Starlette:
        style = (files("harness.web") / "style.css").read_bytes()
        routes = [
            Route("/", self.runs),
            Route("/style.css", lambda _: Response(style, media_type="text/css")),
            Route("/favicon.ico", lambda _: Response(status_code=204)),
            Route("/compare", self.comparison),
            Route("/runs/{run}", self.run),
            Route("/runs/{run}/context", self.context),
            Route("/runs/{run}/files/{digest}", self.file),
            Route("/runs/{run}/events/{seq}", self.event),
            Route("/runs/{run}/events/{seq}/text/{block}", self.whole_text),
        ]
        refusals = (HTTPException, UsageError, JournalError)
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(refusals, _problem))

    def runs(self, request: Request) -> Response:
        query = request.query_params
        return self._page(
            "runs.html",
            page=listing.listed(self._journal, query),
            choices=listing.CHOICES,
            typed=listing.TYPED,
            filters={name: query[name] for name in (*listing.CHOICES, *listing.TYPED) if query.get(name)},
            picked=self._row(query["with"]) if query.get("with") else None,
        )

    def run(self, request: Request) -> Response:
        stored = self._stored(request.path_params["run"])
        bars, evidence = waterfall(stored.events), stored.evidence
        place = next((index for index, bar in enumerate(bars) if bar.event is evidence), 0)
        return self._page(
            "run.html",
            stored=stored,
            page=page_of(bars, BARS_PER_PAGE, request.query_params),
            evidence_page=place // BARS_PER_PAGE + 1,
            children=self._journal.children(stored.row.run_id, MOST_CHILDREN + 1),
            most_children=MOST_CHILDREN,
        )

    def context(self, request: Request) -> Response:
        stored = self._stored(request.path_params["run"])
        return self._page(
            "context.html",
            stored=stored,
            plot=plot(stored.events, stored.start.policy or {}),
            page=page_of(context.history(stored), ENTRIES_PER_PAGE, request.query_params),
        )

    def event(self, request: Request) -> Response:
        stored, event, blocks = self._detail(request)
        requests = [each for each in stored.events if isinstance(each, ModelCalled)]
        return self._page(
            "event.html",
            stored=stored,
            event=event,
            facts=detail.facts(event),
            page=page_of(list(enumerate(blocks, 1)), BLOCKS_PER_PAGE, request.query_params),
            earlier=next((each for each in reversed(requests) if each.seq < event.seq), None),
            later=next((each for each in requests if each.seq > event.seq), None),
        )

    def whole_text(self, request: Request) -> Response:
        blocks, number = self._detail(request)[2], _number(request.path_params["block"])
        if not 0 < number <= len(blocks):
            raise HTTPException(404, "That event has no such text.")
        return PlainTextResponse(spelled(blocks[number - 1].text))

    def file(self, request: Request) -> Response:
        """An imported run may claim any type for a file, so only the known ones are shown in place."""
        stored = self._stored(request.path_params["run"])
        for event in [*stored.inherited, *stored.events]:
            if (
                isinstance(event, Attached)
                and event.base64
                and event.file
                and event.file.digest == request.path_params["digest"]
            ):
                with suppress(ValueError):
                    if event.media_type in IMAGES.values():
                        return Response(b64decode(event.base64), media_type=event.media_type)
                    return Response(b64decode(event.base64), 200, {"Content-Disposition": "attachment"}, PDF)
        raise HTTPException(404, f"Run {stored.row.run_id} has no such file.")

    def comparison(self, request: Request) -> Response:
        names = request.query_params.getlist("run")
        if len(names) != 2:
            raise UsageError(f"Tick two runs to compare, not {len(names)}.")
        runs = [self._stored(name) for name in names]
        found = compare(*runs)
        page = page_of(
            found.pairs, STEPS_PER_PAGE, request.query_params, found.parting.step - 1 if found.parting else 0
        )
        return self._page("compare.html", runs=runs, comparison=found, page=page, most_parts=MOST_PARTS)

    def _detail(self, request: Request) -> tuple[StoredRun, Event, list[detail.Block]]:
        stored, seq = self._stored(request.path_params["run"]), _number(request.path_params["seq"])
        for event, before in stored.with_states():
            if event.seq == seq:
                return stored, event, detail.blocks(event, before)
        raise HTTPException(404, f"Run {stored.row.run_id} has no such event.")

    def _stored(self, name: str) -> StoredRun:
        return StoredRun(self._journal, self._row(name))

    def _row(self, name: str) -> RunRow:
        if row := self._journal.get(name):
            return row
        try:
            return self._journal.find(name)
        except JournalError as error:  # the journal has just answered, so the name is at fault
            raise HTTPException(404, str(error)) from None

    def _page(self, template: str, **values: Any) -> Response:
        helpers = {"trace_link": self._trace_link, "speaker": detail.speaker, "message_text": detail.message_text}
        return HTMLResponse(render(template, **helpers, **values))


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def _problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, words = error.status_code, "There is no such page." if error.detail == "Not Found" else error.detail
    else:
        status, words = 400 if isinstance(error, UsageError) else 503, str(error)
    return HTMLResponse(render("problem.html", words=sentence(words, 1000)), status)
