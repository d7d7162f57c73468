"""A conversation, as a chat."""

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from harness.errors import UsageError
from harness.web.site import Site
from harness.web.turn import Turn
from harness_telemetry.journal import Journal, RunRow, turns

TURNS_PER_PAGE = 20
LONGEST_NAME = 1000


def conversation(site: Site, request: Request) -> Response:
    """A page is named by a run, `from` or `to`, since a page's number would need every turn before it counted."""
    journal, query = site.journal, request.query_params
    if not (name := _given(query, "name")):
        raise UsageError("Name the conversation, as in /conversation?name=NAME.")
    rows = []
    if first := _turn(journal, name, _given(query, "from")):
        rows = [first]
    elif last := _turn(journal, name, _given(query, "to")):
        rows = [*turns.preceding(journal, last, TURNS_PER_PAGE - 1), last]
    rows += turns.following(journal, name, rows[-1].run_id if rows else "", TURNS_PER_PAGE + 1 - len(rows))
    if not rows:
        raise HTTPException(404, f"The journal has no conversation {name!r}. A forgotten one loses its name too.")
    shown = rows[:TURNS_PER_PAGE]
    return site.page(
        "conversation.html",
        name=name,
        turns=[Turn(journal, row) for row in shown],
        forgotten=turns.forgotten_after(journal, [row.run_id for row in shown]),
        earlier=shown[0].parent_run,
        later=rows[-1].run_id if rows[TURNS_PER_PAGE:] else "",
    )


def _given(query: QueryParams, field: str) -> str:
    value = query.get(field, "")
    if len(value) > LONGEST_NAME or "\0" in value:
        raise UsageError(f"The field {field} takes up to {LONGEST_NAME:,} characters, and no NUL.")
    return value


def _turn(journal: Journal, name: str, run_id: str) -> RunRow | None:
    row = journal.get(run_id) if run_id else None
    if run_id and not (row and row.conversation == name):
        raise HTTPException(404, f"The conversation {name!r} has no turn {run_id!r}. It may have been forgotten.")
    return row


PAGES = {"/conversation": conversation}
