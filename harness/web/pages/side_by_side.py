"""Two runs, side by side."""

from starlette.requests import Request
from starlette.responses import Response

from harness.errors import UsageError
from harness.web.paging import page_of
from harness.web.pairing import compare
from harness.web.site import Site

STEPS_PER_PAGE = 25


def side_by_side(site: Site, request: Request) -> Response:
    names = request.query_params.getlist("run")
    if len(names) != 2:
        raise UsageError(f"Tick two runs to compare, not {len(names)}.")
    runs = [site.stored(name) for name in names]
    found = compare(*runs)
    page = page_of(found.pairs, STEPS_PER_PAGE, request.query_params, found.parting.step - 1 if found.parting else 0)
    return site.page("side_by_side.html", runs=runs, comparison=found, page=page)


PAGES = {"/compare": side_by_side}
