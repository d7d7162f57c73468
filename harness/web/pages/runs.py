"""The list of runs."""

from starlette.requests import Request
from starlette.responses import Response

from harness.web import listing
from harness.web.site import Site


def runs(site: Site, request: Request) -> Response:
    query = request.query_params
    return site.page(
        "runs.html",
        page=listing.listed(site.journal, query),
        choices=listing.CHOICES,
        typed=listing.TYPED,
        filters={name: query[name] for name in (*listing.CHOICES, *listing.TYPED) if query.get(name)},
        picked=site.row(query["with"]) if query.get("with") else None,
    )


PAGES = {"/": runs, "/runs": runs}
