"""Finds runs by the words in their tasks, answers and results.

A search brings the index up to date, and so does the viewer while it runs, so that no run pays for it. It is content:
erasing or pruning a run takes its words too.
"""

from collections.abc import Sequence
from typing import Any

from harness_telemetry.events import Ended, Event, ModelCalled, Started, ToolCalled
from harness_telemetry.journal.database import Database, Transaction
from harness_telemetry.journal.rows import decode_event, places
from harness_telemetry.journal.terms import readings, words_in

MOST_WORDS = 32  # in a search
COMMON = 5000  # with this many matches, it is quicker to go through the runs in order than to sort the matches
BATCH = 200  # runs to a transaction, so that live runs are not kept waiting

_CREATE = {
    "sqlite": [
        "CREATE VIRTUAL TABLE words USING fts5(terms, run_id UNINDEXED, tokenize = ascii, detail = none)",
        # FTS5 finds the numbers of its rows far faster than it reads their columns.
        "CREATE TABLE word_rows (run_id TEXT, number INTEGER, PRIMARY KEY (run_id, number)) WITHOUT ROWID",
    ],
    "postgres": [
        "CREATE TABLE words (terms TEXT NOT NULL, run_id TEXT NOT NULL)",
        "CREATE INDEX words_by_term ON words USING gin (string_to_array(terms, ' '))",
        "CREATE INDEX words_by_run ON words (run_id)",
    ],
}
_MATCHES = {"sqlite": "words MATCH ?", "postgres": "string_to_array(terms, ' ') @> string_to_array(?, ' ')"}
_MATCHING_ROWS = "SELECT rowid FROM words WHERE words MATCH ?"
_INDEXED_TO = "SELECT value FROM meta WHERE name = 'words.position'"
_ENDED_BETWEEN = f"""SELECT position, run_id FROM events WHERE position > ? AND position <= ? AND kind = '{Ended.KIND}'
ORDER BY position LIMIT ?"""
KINDS = (Started.KIND, ModelCalled.KIND, ToolCalled.KIND, Ended.KIND)


def words_of(events: Sequence[Event]) -> set[str]:
    texts = [each.output or "" for each in events if isinstance(each, Ended)]
    texts += [message.text for each in events if each.KIND in KINDS for message in each.messages]
    return set().union(*(words_in(reading) for text in set(texts) for reading in readings(text)))


def matching(database: Database, words: set[str]) -> tuple[str, Any]:
    """A test of `run_id`, and its value."""
    terms = " ".join(f'"{each}"' if database.dialect == "sqlite" else each for each in sorted(words))
    if database.dialect == "sqlite" and database.query(f"{_MATCHING_ROWS} LIMIT 1 OFFSET ?", (terms, COMMON)):
        return (
            f"EXISTS (SELECT 1 FROM word_rows w WHERE w.run_id = runs.run_id AND +number IN ({_MATCHING_ROWS}))",
            terms,
        )
    return f"run_id IN (SELECT run_id FROM words WHERE {_MATCHES[database.dialect]})", terms


def update_index(database: Database) -> int:
    """Returns the position up to which every ending is indexed."""
    while index_some(database):
        pass
    return int(database.query(_INDEXED_TO)[0][0])


def index_some(database: Database) -> bool:
    """Whether more may be left. Content is read in the transaction that indexes it, so none is indexed once erased."""
    found = database.query(_INDEXED_TO)
    if found and not database.query(_ENDED_BETWEEN, (int(found[0][0]), 2**62, 1)):
        return False
    last = database.settled_position()
    with database.shared_transaction("words") if found else database.transaction() as transaction:
        if not (found := transaction.execute(_INDEXED_TO).fetchall()):
            for statement in _CREATE[database.dialect]:
                transaction.execute(statement)
            transaction.execute("INSERT INTO meta VALUES ('words.position', ?)", (b"0",))
        if ended := transaction.execute(_ENDED_BETWEEN, (int(found[0][0]) if found else 0, last, BATCH)).fetchall():
            _index(database, transaction, {run_id: position for position, run_id in ended})
            transaction.execute("UPDATE meta SET value = ? WHERE name = 'words.position'", (b"%d" % ended[-1][0],))
    return len(ended) == BATCH


def _index(database: Database, transaction: Transaction, endings: dict[str, int]) -> None:
    """A run that was resumed gets a further row, with all its words."""
    events: dict[str, list[Event]] = {}
    run_ids = list(endings)
    where = f"run_id IN ({places(run_ids)}) AND kind IN ({places(KINDS)}) AND content IS NOT NULL"
    sql = f"SELECT run_id, format, kind, facts, content FROM events WHERE {where}"
    for run_id, *stored in transaction.execute(sql, [*run_ids, *KINDS]).fetchall():
        events.setdefault(run_id, []).append(decode_event(*stored))
    rows = [(" ".join(sorted(words_of(each))), run_id) for run_id, each in events.items()]
    if database.dialect != "sqlite":
        transaction.executemany("INSERT INTO words (terms, run_id) VALUES (?, ?)", rows)
        return
    numbered = sorted((endings[run_id], run_id, terms) for terms, run_id in rows)
    transaction.executemany("INSERT INTO words (rowid, run_id, terms) VALUES (?, ?, ?)", numbered)
    transaction.executemany("INSERT INTO word_rows (number, run_id) VALUES (?, ?)", [row[:2] for row in numbered])


def drop_words(database: Database, transaction: Transaction) -> None:
    """Of the runs that are erased or gone."""
    if transaction.execute(_INDEXED_TO).fetchall():
        dropped = transaction.execute(
            "DELETE FROM words WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = words.run_id AND forgotten = 0)"
        ).rowcount
        if dropped and database.dialect == "sqlite":
            transaction.execute("DELETE FROM word_rows WHERE number NOT IN (SELECT rowid FROM words)")
            # Otherwise the words are only marked as deleted.
            transaction.execute("INSERT INTO words (words) VALUES ('optimize')")
