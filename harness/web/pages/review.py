"""Review: a filter's runs one at a time, to mark each or to decide its paused calls."""

from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from harness.analysis.stored_run import StoredRun
from harness.display.waiting import wait_of, way_on
from harness.errors import UsageError
from harness.web import listing, reviewing, stepping
from harness.web.forms import Form, read_form, require_token
from harness.web.guard import POLICY
from harness.web.site import Site
from harness_telemetry.events import ToolCalled
from harness_telemetry.journal import JournalError, RunTaken
from harness_telemetry.messages import Call

_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; script-src 'self'",
    "Referrer-Policy": "same-origin",  # under no-referrer, a browser posts even our own forms with "Origin: null"
}
_REFUSALS = (HTTPException, UsageError, JournalError)


def routes(site: Site) -> list[Route]:
    if not site.allows_writes:
        return [Route("/review", lambda _: site.page("review_off.html"))]
    script = (files("harness.web") / "keys.js").read_bytes()
    return [
        Route("/review", partial(review, site)),
        Route("/review", partial(post, site), methods=["POST"]),
        Route("/keys.js", lambda _: Response(script, media_type="text/javascript")),
    ]


def review(site: Site, request: Request, status: int = 200, problem: str = "", typed: str = "") -> Response:
    """`marked` is the run that was just marked. Without `run`, the page shows the one after it, or else the first."""
    query = request.query_params
    asked = listing.asked(site.journal, query)
    marked = site.stored(query["marked"]) if query.get("marked") else None
    past = marked.row if marked else None
    row = site.row(query["run"]) if query.get("run") else stepping.first(site.journal, asked, past)
    values = _about(site, site.stored(row.run_id), asked) if row else {}
    response = site.page(
        "review.html" if row else "review_end.html",
        status,
        filters=asked.given,
        address=partial(_address, asked),
        marked=past,
        mark=marked and reviewing.review_of(marked),
        queued=query.get("queued"),
        problem=problem,
        typed=typed,
        **values,
    )
    response.headers.update(_HEADERS)
    return response


async def post(site: Site, request: Request) -> Response:
    return await run_in_threadpool(_answer, site, request, await read_form(request))


def _answer(site: Site, request: Request, form: Form) -> Response:
    try:
        return RedirectResponse(_record(site, request, form), 303)
    except _REFUSALS as error:
        status, problem = _refusal(error)
    typed = form.get("comment", "")
    try:
        return review(site, request, status, problem, typed)
    except _REFUSALS:  # the run is gone, or the journal is
        return site.page("review_refused.html", status, problem=problem, typed=typed)


def _record(site: Site, request: Request, form: Form) -> str:
    """Returns where to go next."""
    require_token(form, site.form_token)
    asked, stored = listing.asked(site.journal, request.query_params), site.stored(request.query_params.get("run", ""))
    row, verdict, comment = stored.row, form.get("verdict"), form.get("comment", "").strip()
    if form.get("edition") != reviewing.edition(row):
        raise HTTPException(409, "Nothing was recorded: the run has gone on since you opened it. Here it is as of now.")
    if verdict in ("approve", "deny"):
        is_queued = reviewing.decide_calls(site, stored, form.getlist("call"), verdict == "approve", comment)
        return _address(asked, run=row.run_id, queued=reviewing.edition(row) if is_queued else "")
    if verdict not in ("right", "wrong"):
        raise UsageError("The verdict must be right, wrong, approve or deny.")
    reviewing.mark(stored, verdict == "right", comment)
    following = stepping.first(site.journal, asked, row)
    return _address(asked, run=following.run_id if following else "", marked=row.run_id)


def _refusal(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    return 400 if isinstance(error, UsageError) else 409 if isinstance(error, RunTaken) else 503, str(error)


def _address(asked: listing.Asked, **more: str) -> str:
    query = urlencode({name: value for name, value in (asked.given | more).items() if value})
    return f"/review?{query}" if query else "/review"


def _about(site: Site, stored: StoredRun, asked: listing.Asked) -> dict[str, Any]:
    row = stored.row
    is_whole = not stored.gap and site.journal.has_begun(row.run_id)
    wait = wait_of(stored) if row.outcome == "paused" else None
    return {
        "stored": stored,
        "position": stepping.position_of(site.journal, asked, row),
        "task": stored.state.transcript.task if is_whole else None,
        "calls": _answered_calls(stored) if is_whole else [],
        "held": wait.calls if wait else [],
        "way_on": way_on(stored) if row.outcome == "paused" else None,
        "can_mark": reviewing.can_mark(row),
        "can_decide": reviewing.can_decide(site, stored),
        "token": site.form_token,
        "edition": reviewing.edition(row),
    }


def _answered_calls(stored: StoredRun) -> list[tuple[Call, ToolCalled]]:
    return [
        (call, step.results[number])
        for step in stored.state.progress.steps
        for number, call in enumerate(step.reply.calls, step.reply.id + 1)
        if number in step.results
    ]
