"""A conversation's runs, a few at a time. Each follows its parent, since clocks of different machines could not say."""

from collections.abc import Sequence

from harness_telemetry.events import Event
from harness_telemetry.journal.rows import RunRow, decode_event, places
from harness_telemetry.journal.store import Journal


def following(journal: Journal, conversation: str, run_id: str, most: int) -> list[RunRow]:
    """The turns after that run, oldest first. With an empty id, the first turns."""
    found: list[RunRow] = []
    # The second test lets the database use its partial index.
    where = "conversation = ? AND conversation <> '' AND parent_run = ?"
    while len(found) < most and (rows := journal.select(where, conversation, found[-1].run_id if found else run_id)):
        found += rows
    return found


def preceding(journal: Journal, run: RunRow, most: int) -> list[RunRow]:
    """The turns just before that run, oldest first."""
    found: list[RunRow] = []
    while len(found) < most and run.parent_run and (parent := journal.get(run.parent_run)):
        found.append(run := parent)
    return found[::-1]


def forgotten_after(journal: Journal, run_ids: Sequence[str]) -> dict[str, str]:
    """For each of these turns whose next was forgotten, and so left the conversation, that one's id."""
    where = f"parent_run IN ({places(run_ids)}) AND parent_run <> '' AND forgotten = 1"
    rows = journal.select(f"{where} AND origin NOT IN ('fork', 'import')", *run_ids)
    return {row.parent_run: row.run_id for row in rows}


def events_of(journal: Journal, run_id: str, whole: Sequence[str], bare: Sequence[str]) -> list[Event]:
    """A run's events of the kinds `whole`, and without their content those of the kinds `bare`."""
    kinds = [*whole, *bare]
    sql = (
        f"SELECT format, kind, facts, CASE WHEN kind IN ({places(whole)}) THEN content END FROM events "
        f"WHERE run_id = ? AND kind IN ({places(kinds)}) ORDER BY seq"
    )
    return [decode_event(*row) for row in journal.database.query(sql, [*whole, run_id, *kinds])]
