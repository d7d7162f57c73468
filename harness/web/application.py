"""The viewer's addresses, gathered from its pages."""

from functools import partial
from importlib.resources import files

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harness.errors import UsageError
from harness.web.pages import changes, comparisons, conversation, overview, review, run, runs, side_by_side
from harness.web.site import Site
from harness_telemetry.journal import JournalError
from harness_telemetry.redaction import sentence

_PARTS = (overview, runs, run, side_by_side, comparisons, changes, conversation)


def application(site: Site) -> Starlette:
    """Handlers are synchronous, so Starlette runs them in threads and a slow page holds no other up."""
    sheets = sorted((files("harness.web") / "styles").iterdir(), key=lambda sheet: sheet.name)
    style = b"\n".join(sheet.read_bytes() for sheet in sheets)
    routes = [
        Route("/style.css", lambda _: Response(style, media_type="text/css")),
        Route("/favicon.ico", lambda _: Response(status_code=204)),
        *review.routes(site),
        *(Route(path, partial(handler, site)) for part in _PARTS for path, handler in part.PAGES.items()),
    ]
    refusals = (HTTPException, UsageError, JournalError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(refusals, partial(_problem, site)))


def _problem(site: Site, _: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, words = error.status_code, "There is no such page." if error.detail == "Not Found" else error.detail
    else:
        status, words = 400 if isinstance(error, UsageError) else 503, str(error)
    return site.page("problem.html", status, words=sentence(words, 1000))
