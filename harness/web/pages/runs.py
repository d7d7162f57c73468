"""The list of runs, and the search among them."""

from collections.abc import Iterable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from harness.display.runs import awaiting
from harness.errors import UsageError
from harness.web import listing
from harness.web.excerpts import excerpt
from harness.web.site import Site
from harness_telemetry.journal import Journal, RunRow


def runs(site: Site, request: Request) -> Response:
    query, journal = request.query_params, site.journal
    picked = site.row(query["with"]) if query.get("with") else None
    filters = listing.typed(journal, query)
    page = partial(
        site.page, "runs.html", names=listing.FILTERS, choices=listing.CHOICES, filters=filters, picked=picked
    )
    try:
        asked = listing.asked(journal, query)
        found = listing.listed(journal, asked, query)
    except UsageError as error:
        return page(400, problem=str(error))
    return page(
        problem="",
        found=found,
        rows=with_causes(journal, found.page.items),
        named=with_causes(journal, found.named),
        excerpts={row.run_id: excerpt(journal, row, asked.words) for row in found.page.items},
    )


def with_causes(journal: Journal, rows: Iterable[RunRow]) -> list[tuple[RunRow, str]]:
    return [(row, awaiting(journal, row) or row.cause) for row in rows]


PAGES = {"/runs": runs}
