"""The list of runs, from an address's query."""

from starlette.datastructures import QueryParams

from harness.analysis.find import parse_time
from harness.errors import UsageError
from harness.web.paging import Page, page_number
from harness_telemetry.journal import Journal, RunFilter, RunRow
from harness_telemetry.vocabulary import Blame, Outcome, Reason

RUNS_PER_PAGE = 50
LONGEST_FILTER = 1000
UNFINISHED = "unfinished"

CHOICES: dict[str, list[str]] = {"outcome": [*Outcome, UNFINISHED], "blame": [*Blame], "reason": [*Reason]}
TYPED = ("agent", "variant", "origin", "user", "tag", "conversation", "since", "until")


def listed(journal: Journal, query: QueryParams) -> Page[RunRow]:
    number = page_number(query)
    found = journal.runs(_filter(query), RUNS_PER_PAGE + 1, (number - 1) * RUNS_PER_PAGE)
    return Page(found[:RUNS_PER_PAGE], number, len(found) > RUNS_PER_PAGE, query)


def _filter(query: QueryParams) -> RunFilter:
    given = {name: value for name in (*CHOICES, *TYPED) if (value := query.get(name))}
    for name, value in given.items():
        if len(value) > LONGEST_FILTER or "\0" in value:
            raise UsageError(f"The filter {name} takes up to {LONGEST_FILTER:,} characters, and no NUL.")
        if name in CHOICES and value not in CHOICES[name]:
            raise UsageError(f"The filter {name} is {value!r}, but it takes {', '.join(CHOICES[name])}.")
    return RunFilter(
        outcome="" if given.get("outcome") == UNFINISHED else given.get("outcome"),
        blame=given.get("blame"),
        reason=given.get("reason"),
        agent=given.get("agent"),
        variant=given.get("variant"),
        origin=given.get("origin"),
        user_id=given.get("user"),
        conversation=given.get("conversation"),
        tags=(given["tag"],) if "tag" in given else (),
        since=parse_time("The filter since", given.get("since")),
        until=parse_time("The filter until", given.get("until")),
    )
