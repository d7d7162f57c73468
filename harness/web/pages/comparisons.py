"""Comparisons, past and live."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from harness.display.report import table
from harness.errors import UsageError
from harness.evals.flips import pairs_of, read, read_pair
from harness.evals.gate import overall
from harness.evals.past import Past, detail_of, past_comparisons
from harness.evals.report import points
from harness.web import compared_runs
from harness.web.canary import Question, canaries
from harness.web.narrowing import narrowing
from harness.web.paging import page_of
from harness.web.site import Handler, Site
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.comparisons import MOST_KEPT, rows_of

PER_PAGE = 25
LONGEST_FILTER = 1000
PERIODS = ("1h", "24h", "7d", "30d")


def index(site: Site, request: Request) -> Response:
    agent, since, score = (_given(request, name) for name in ("agent", "since", "score"))
    asked = Question(agent, since or "24h", score)
    past = [each for each in past_comparisons(site.journal) if not agent or agent in each.agents]
    page = page_of(past, PER_PAGE, request.query_params)
    live = canaries(site.journal, asked) if page.number == 1 else None
    return _page(site, "comparisons.html", asked=asked, periods=PERIODS, live=live, page=page, narrowing=narrowing)


def comparison(site: Site, request: Request) -> Response:
    past = _past(site, request)
    detail = detail_of(site.journal, past)
    page = page_of(list(enumerate(detail.flipped, 1)), PER_PAGE, request.query_params)
    rows = rows_of(site.journal, [flip.under_variant.run_id for _, flip in page.items])
    links = compared_runs.of_past(site.journal, past.key, detail)
    return _page(site, "comparison.html", past=past, page=page, rows=rows, links=links)


def flipped_task(site: Site, request: Request) -> Response:
    past, number = _past(site, request), request.path_params["number"]
    detail = detail_of(site.journal, past)
    flip = next((each for place, each in enumerate(detail.flipped, 1) if str(place) == number), None)
    if not flip:
        raise HTTPException(404, "This comparison has no such task.")
    page = page_of(list(enumerate(pairs_of(flip), 1)), PER_PAGE, request.query_params)
    pairs = [(place, *read_pair(site.journal, pair)) for place, pair in page.items]
    readings = (read(site.journal, each) for each in (*flip.under_variant.repeats, *flip.under_baseline.repeats))
    asked = next((each for each in readings if each.task), None)
    values = {"flip": flip, "number": int(number), "pairs": pairs, "asked": asked, "sent": set(detail.sent)}
    return _page(site, "flipped_task.html", past=past, page=page, **values)


def runs(site: Site, request: Request) -> Response:
    past = _past(site, request)
    variant, outcome, blame = (_given(request, name) for name in ("variant", "outcome", "blame"))
    own = detail_of(site.journal, past).runs.get(variant, [])
    found = [each for each in own if outcome in ("", each.outcome) and blame in ("", each.blame)]
    page = page_of(found, PER_PAGE, request.query_params)
    values = {"variant": variant, "outcome": outcome, "blame": blame, "total": len(found)}
    readings = [read(site.journal, each) for each in page.items]
    return _page(site, "compared_runs.html", past=past, page=page, readings=readings, **values)


def _past(site: Site, request: Request) -> Past:
    if found := next((each for each in past_comparisons(site.journal) if each.key == request.path_params["key"]), None):
        return found
    raise HTTPException(404, f"This journal has no such comparison. It keeps the latest {MOST_KEPT}.")


def _given(request: Request, name: str) -> str:
    value = request.query_params.get(name, "").strip()
    if len(value) > LONGEST_FILTER or "\0" in value:
        raise UsageError(f"The filter {name} takes up to {LONGEST_FILTER:,} characters, and no NUL.")
    return value


def _task_id(row: RunRow) -> str:
    return next((each.removeprefix("task=") for each in row.tag_list if each.startswith("task=")), "")


def _page(site: Site, template: str, **values: Any) -> Response:
    return site.page(template, overall=overall, points=points, table=table, task_id=_task_id, **values)


PAGES: dict[str, Handler] = {
    "/comparisons": index,
    "/comparisons/{key}": comparison,
    "/comparisons/{key}/tasks/{number}": flipped_task,
    "/comparisons/{key}/runs": runs,
}
