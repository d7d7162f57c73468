"""One run: its waterfall, its context and its events."""

import time
from base64 import b64decode
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from harness.analysis.occurrences import Occurrences
from harness.analysis.stored_run import StoredRun
from harness.attachments import IMAGES, PDF
from harness.display.waiting import wait_of, way_on
from harness.web import context, detail
from harness.web.paging import page_of
from harness.web.plot import plot
from harness.web.rendering import spelled
from harness.web.search_within import hit
from harness.web.site import Site
from harness.web.waterfall import waterfall
from harness_telemetry.events import Attached, Event, ModelCalled

BARS_PER_PAGE = 400
ENTRIES_PER_PAGE = 200
BLOCKS_PER_PAGE = 100
HITS_PER_PAGE = 40
MOST_CHILDREN = 20
REFRESH_SECONDS = 3


def run(site: Site, request: Request) -> Response:
    may_update = request.query_params.get("update") != "off"
    try:
        stored = site.stored(request.path_params["run"])
    except HTTPException as absent:  # the journal learns of a queued task only when a worker takes it
        return _updating(site.page("no_run.html", 404, words=absent.detail, updates=may_update), may_update)
    updates = may_update and stored.row.alive
    bars, evidence = waterfall(stored.events), stored.evidence
    place = next((index for index, bar in enumerate(bars) if bar.event is evidence), 0)
    response = site.page(
        "run.html",
        stored=stored,
        wait=wait_of(stored),
        way_on=way_on(stored),
        now=time.time_ns(),
        updates=updates,
        page=page_of(bars, BARS_PER_PAGE, request.query_params),
        evidence_page=place // BARS_PER_PAGE + 1,
        children=site.journal.children(stored.row.run_id, MOST_CHILDREN + 1),
        most_children=MOST_CHILDREN,
    )
    return _updating(response, updates)


def context_of(site: Site, request: Request) -> Response:
    stored = site.stored(request.path_params["run"])
    if (query := request.query_params.get("q", "").strip()) and not stored.gap:
        return _search(site, request, stored, query)
    return site.page(
        "context.html",
        stored=stored,
        plot=plot(stored.events, stored.start.policy or {}),
        page=page_of(context.history(stored), ENTRIES_PER_PAGE, request.query_params),
    )


def event(site: Site, request: Request) -> Response:
    stored, event, blocks = _detail(site, request)
    requests = [each for each in stored.events if isinstance(each, ModelCalled)]
    return site.page(
        "event.html",
        stored=stored,
        event=event,
        facts=detail.facts(event),
        page=page_of(list(enumerate(blocks, 1)), BLOCKS_PER_PAGE, request.query_params),
        earlier=next((each for each in reversed(requests) if each.seq < event.seq), None),
        later=next((each for each in requests if each.seq > event.seq), None),
    )


def whole_text(site: Site, request: Request) -> Response:
    blocks, number = _detail(site, request)[2], _number(request.path_params["block"])
    if not 0 < number <= len(blocks):
        raise HTTPException(404, "That event has no such text.")
    return PlainTextResponse(spelled(blocks[number - 1].text))


def file(site: Site, request: Request) -> Response:
    """An imported run may claim any type for a file, so only the known ones are shown in place."""
    stored = site.stored(request.path_params["run"])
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


def _updating(response: Response, updates: bool) -> Response:
    if updates:
        response.headers["Refresh"] = str(REFRESH_SECONDS)
    return response


def _search(site: Site, request: Request, stored: StoredRun, query: str) -> Response:
    found = Occurrences(stored, query)
    page = page_of(found.trails, HITS_PER_PAGE, request.query_params)
    hits = [hit(found, each) for each in page.items]
    return site.page("found_in_run.html", stored=stored, query=query, found=found, page=page, hits=hits)


def _detail(site: Site, request: Request) -> tuple[StoredRun, Event, list[detail.Block]]:
    stored, seq = site.stored(request.path_params["run"]), _number(request.path_params["seq"])
    for event, before in stored.with_states():
        if event.seq == seq:
            return stored, event, detail.blocks(event, before)
    raise HTTPException(404, f"Run {stored.row.run_id} has no such event.")


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 12 else 0


PAGES = {
    "/runs/{run}": run,
    "/runs/{run}/context": context_of,
    "/runs/{run}/files/{digest}": file,
    "/runs/{run}/events/{seq}": event,
    "/runs/{run}/events/{seq}/text/{block}": whole_text,
}
