"""The way in: how each agent is doing."""

import time
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from harness.analysis.overview import SECOND, Span, add_changes, add_failures, summaries
from harness.display.runs import local_time
from harness.errors import UsageError
from harness.web import listing, timeline
from harness.web.pages.runs import runs, with_causes
from harness.web.paging import page_of
from harness.web.site import Site
from harness_telemetry.journal import Journal, RunFilter

AGENTS_PER_PAGE = 10
PERIODS = ("1h", "24h", "7d", "30d")
SHORTEST_SPAN = 2 * SECOND


@dataclass(frozen=True)
class Links:
    """To the very runs that a number counts, however much later it is followed."""

    span: Span

    def __call__(self, path: str, agent: str, since: int = 0, until: int = 0, **filters: str) -> str:
        times = {"since": since or self.span.since, "until": until or self.span.until}
        spelled = {name: local_time(moment).isoformat() for name, moment in times.items()}
        return f"{path}?{urlencode({'agent': agent, **filters, **spelled})}"

    def runs(self, agent: str, since: int = 0, until: int = 0, **filters: str) -> str:
        return self("/runs", agent, since, until, origin="live", **filters)


def home(site: Site, request: Request) -> Response:
    """With a query, `/` is the list of runs, as it was released."""
    return runs(site, request) if request.query_params else overview(site, request)


def overview(site: Site, request: Request) -> Response:
    query, journal = request.query_params, site.journal
    typed = listing.typed(journal, query)
    given = {name: value for name, value in typed.items() if name in ("agent", "since", "until")}
    page = partial(site.page, "overview.html", given=given, periods=PERIODS)
    try:
        matching = listing.asked(journal, query).matching
        span, is_earlier = _span(journal, matching)
    except UsageError as error:
        return page(400, problem=str(error))
    agents = page_of(summaries(journal, span, matching.agent), AGENTS_PER_PAGE, query)
    add_changes(journal, span, agents.items)
    add_failures(journal, span, agents.items, site.examples)
    newest = journal.runs(RunFilter(matching.agent), listing.RUNS_PER_PAGE)
    values = {"span": span, "is_earlier": is_earlier, "agents": agents, "newest": with_causes(journal, newest)}
    return page(200, problem="", links=Links(span), timeline=timeline, absent=listing.NONE, **values)


def _span(journal: Journal, matching: RunFilter) -> tuple[Span, bool]:
    """Unasked, the last day. If that has no runs, the last day that has, which is then marked as earlier."""
    until, is_earlier = matching.until, False
    if matching.since is None and until is None:
        latest = journal.runs(RunFilter(matching.agent, origin="live"), 1)
        if is_earlier := bool(latest) and latest[0].started < time.time_ns() - timeline.DAY:
            until = latest[0].started + SECOND
    end = time.time_ns() if until is None else until
    since = end - timeline.DAY if matching.since is None else matching.since
    if end - since < SHORTEST_SPAN or since < timeline.DAY:
        raise UsageError("The period must begin before it ends, and after 1970.")
    return Span.of(since, until), is_earlier


PAGES = {"/": home, "/overview": overview}
