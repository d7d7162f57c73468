"""`harness changes` as a page."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from harness.analysis.changes.report import Changes, Side
from harness.analysis.find import parse_time
from harness.errors import UsageError
from harness.web.pages.side_by_side import STEPS_PER_PAGE
from harness.web.paging import page_of
from harness.web.pairing import compare
from harness.web.site import Site
from harness_telemetry.journal import Journal, RunFilter, history

SINCE = "24h"  # an alert may be opened hours after it fired
LONGEST_FIELD = 1000
AGENTS_PER_PAGE = 100


@dataclass(frozen=True)
class Stretch:
    """The runs behind one of the verdict's rates."""

    name: str
    side: Side
    matching: RunFilter
    left_out: int  # went wrong only by a score that the rates leave out


def changes(site: Site, request: Request) -> Response:
    query = request.query_params
    form = {name: query.get(name, "").strip() for name in ("agent", "since", "until")}
    form["since"] = form["since"] or SINCE
    shown = partial(site.page, "changes.html", form=form, problem="", agents=None, found=None)
    try:
        matching = _filter(form)
        if not matching.agent and len(agents := history.rated_agents(site.journal, matching)) > 1:
            return shown(agents=page_of(agents, AGENTS_PER_PAGE, query))
        return shown(**_findings(site, matching, query))
    except UsageError as error:
        return shown(400, problem=str(error))


def _filter(form: dict[str, str]) -> RunFilter:
    for name, value in form.items():
        if len(value) > LONGEST_FIELD or "\0" in value:
            raise UsageError(f"The field {name} takes up to {LONGEST_FIELD:,} characters, and no NUL.")
    since, until = (parse_time(f"The field {name}", form[name] or None) for name in ("since", "until"))
    if since is not None and until is not None and since >= until:
        raise UsageError(f"The field since is {form['since']!r}, which is not before until, {form['until']!r}.")
    # A fixed end, so that a count and the list that it leads to agree while new runs come.
    until = time.time_ns() if until is None else until
    return RunFilter(agent=form["agent"] or None, origin="live", since=since, until=until)


def _findings(site: Site, matching: RunFilter, query: QueryParams) -> dict[str, Any]:
    from harness.analysis.changes import find_changes  # its statistics would slow the viewer's start

    found = find_changes(site.journal, matching)
    matching, onset = replace(matching, agent=found.agent), parse_time("The onset", found.onset)
    runs = [site.stored(name) for name in (found.examples.good, found.examples.bad) if name]
    comparison = compare(*runs) if len(runs) == 2 else None
    focus = comparison.parting.step - 1 if comparison and comparison.parting else 0
    return {
        "found": found,
        "onset": onset,
        "stretches": list(_stretches(site.journal, found, matching, onset)),
        "since_onset": replace(matching, since=onset),
        "runs_url": _runs_url,
        "runs": runs,
        "comparison": comparison,
        "page": page_of(comparison.pairs, STEPS_PER_PAGE, query, focus) if comparison else None,
    }


def _stretches(journal: Journal, found: Changes, matching: RunFilter, onset: int | None) -> Iterator[Stretch]:
    def stretch(name: str, side: Side, since: int | None, until: int | None) -> Stretch:
        own = replace(matching, since=since, until=until)
        # Where a score is left out, a note says so.
        listed = journal.count(replace(own, outcome="wrong")) if found.notes else 0
        return Stretch(name, side, own, max(listed - (side.runs - side.successes), 0))

    if onset is None:
        if found.before.runs:
            yield stretch("In that time", found.before, matching.since, matching.until)
        return
    # An earlier bad stretch is no part of "before".
    first = journal.runs(replace(matching, until=onset, outcome="rated"), 1, found.before.runs - 1)
    recovery = parse_time("The recovery", found.recovery)
    yield stretch("Before", found.before, first[0].started if first else matching.since, onset)
    yield stretch("After the onset", found.after, onset, recovery or matching.until)
    if found.recovered and recovery:
        yield stretch("Since it recovered", found.recovered, recovery, matching.until)


def _runs_url(matching: RunFilter, outcome: str, user: str = "") -> str:
    times = {"since": _moment(matching.since), "until": _moment(matching.until)}
    fields = {"agent": matching.agent, "origin": "live", "user": user, **times, "outcome": outcome}
    return "/runs?" + urlencode({name: value for name, value in fields.items() if value})


def _moment(nanoseconds: int | None) -> str:
    """A microsecond early, since the list reads a time through a float and must not miss a run that started at it."""
    if not nanoseconds:
        return ""
    return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=nanoseconds // 1000 - 1)).isoformat()


PAGES = {"/changes": changes}
