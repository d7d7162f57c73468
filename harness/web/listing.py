"""The runs that an address asks for, by its filters and its words."""

from dataclasses import dataclass, field
from itertools import islice

from starlette.datastructures import QueryParams

from harness.analysis.find import parse_time, words_to_find
from harness.errors import UsageError
from harness.runtime.job import LONGEST_LABEL
from harness.web.paging import Page, page_number
from harness_telemetry.journal import Journal, RunFilter, RunRow
from harness_telemetry.journal.filters import OUTCOME_GROUPS, SCORED
from harness_telemetry.journal.search import by_id, count_matches, search
from harness_telemetry.redaction import identifier
from harness_telemetry.vocabulary import Blame, Outcome, Reason

RUNS_PER_PAGE = 50
LONGEST_FILTER = LONGEST_LABEL
MOST_MATCHES = 5000  # of a search, that are counted and paged through
NONE = "(none)"  # as a rule or a tool, since an empty filter is no filter

CHOICES: dict[str, list[str]] = {
    "outcome": [*Outcome, *OUTCOME_GROUPS],
    "blame": [*Blame],
    "reason": [*Reason],
    "scored": [*SCORED],
}
TYPED = ("agent", "variant", "origin", "user", "tag", "conversation", "score", "rule", "tool", "since", "until")
FILTERS = ("q", *CHOICES, *TYPED)


@dataclass(frozen=True)
class Asked:
    given: dict[str, str]
    matching: RunFilter
    words: set[str]


@dataclass(frozen=True)
class Listing:
    page: Page[RunRow]
    total: int | None  # None if there are too many to count
    named: list[RunRow] = field(default_factory=list)  # by their id, or their trace's


def typed(journal: Journal, query: QueryParams) -> dict[str, str]:
    """Spaces around a value are a slip, unless a run's user or tag was recorded with them."""
    given = {name: value for name in FILTERS if (value := query.get(name, "").strip())}
    user, tag = query.get("user", ""), query.get("tag", "")
    for name, value, matching in (("user", user, RunFilter(user_id=user)), ("tag", tag, RunFilter(tags=(tag,)))):
        if value != value.strip() and "\0" not in value and journal.runs(matching, 1):
            given[name] = value
    return given


def asked(journal: Journal, query: QueryParams) -> Asked:
    given = typed(journal, query)
    for name, value in given.items():
        if len(value) > LONGEST_FILTER or "\0" in value:
            raise UsageError(f"The filter {name} takes up to {LONGEST_FILTER:,} characters, and no NUL.")
        if name in CHOICES:
            if value.lower() not in CHOICES[name]:
                raise UsageError(f"The filter {name} is {value!r}, but it takes {', '.join(CHOICES[name])}.")
            given[name] = value.lower()
    same = {name: given.get(name) for name in (*CHOICES, "agent", "variant", "origin", "conversation", "score")}
    matching = RunFilter(
        **same,
        user_id=identifier(given["user"]) if "user" in given else None,
        tags=(identifier(given["tag"]),) if "tag" in given else (),
        rule="" if given.get("rule") == NONE else given.get("rule"),
        tool="" if given.get("tool") == NONE else given.get("tool"),
        since=parse_time("The filter since", given.get("since")),
        until=parse_time("The filter until", given.get("until")),
    )
    return Asked(given, matching, words_to_find(given.get("q")))


def listed(journal: Journal, wanted: Asked, query: QueryParams) -> Listing:
    number = page_number(query)
    skipped, named = (number - 1) * RUNS_PER_PAGE, []
    total: int | None
    if not wanted.words:
        found, total = journal.runs(wanted.matching, RUNS_PER_PAGE + 1, skipped), journal.count(wanted.matching)
    elif skipped >= MOST_MATCHES:
        raise UsageError(f"A search shows its newest {MOST_MATCHES:,} runs. Set until to see older ones.")
    else:
        end = skipped + RUNS_PER_PAGE + 1
        found = list(islice(search(journal, wanted.matching, wanted.words, at_once=end), skipped, end))
        is_all = len(found) <= RUNS_PER_PAGE and (found or not skipped)
        total = skipped + len(found) if is_all else count_matches(journal, wanted.matching, wanted.words, MOST_MATCHES)
        named = by_id(journal, wanted.given["q"], RUNS_PER_PAGE) if number == 1 else []
    last = -(-(total or 0) // RUNS_PER_PAGE)
    return Listing(Page(found[:RUNS_PER_PAGE], number, len(found) > RUNS_PER_PAGE, query, last), total, named)
