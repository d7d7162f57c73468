"""Finds runs by the words in their tasks, answers and results.

The index is made at the first search and brought up to date at each one, so that no run pays for it. It is content:
erasing or pruning a run takes its words too.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from harness_telemetry.events import Ended, Event, ModelCalled, Started, ToolCalled
from harness_telemetry.journal.database import Database, Transaction
from harness_telemetry.journal.rows import decode_event, places

LONGEST_TEXT = 50_000  # characters of each task, reply and result
MOST_WORDS = 32  # in a search
BATCH = 200  # runs to a transaction, so that live runs are not kept waiting

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{1,64}")
_CREATE = {
    "sqlite": ["CREATE VIRTUAL TABLE words USING fts5(terms, run_id UNINDEXED, tokenize = ascii, detail = none)"],
    "postgres": [
        "CREATE TABLE words (terms TEXT NOT NULL, run_id TEXT NOT NULL)",
        "CREATE INDEX words_by_term ON words USING gin (string_to_array(terms, ' '))",
        "CREATE INDEX words_by_run ON words (run_id)",
    ],
}
_MATCHES = {"sqlite": "words MATCH ?", "postgres": "string_to_array(terms, ' ') @> string_to_array(?, ' ')"}
_INDEXED_TO = "SELECT value FROM meta WHERE name = 'words.position'"
_ENDED_SINCE = (
    f"SELECT position, run_id FROM events WHERE position > ? AND kind = '{Ended.KIND}' ORDER BY position LIMIT ?"
)
_KINDS = (Started.KIND, ModelCalled.KIND, ToolCalled.KIND, Ended.KIND)


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(unicodedata.normalize("NFC", text[:LONGEST_TEXT].casefold())))


def words_of(events: Sequence[Event]) -> set[str]:
    texts = [each.output or "" for each in events if isinstance(each, Ended)]
    texts += [message.text for each in events if each.KIND in _KINDS for message in each.messages]
    return set().union(*map(words_in, texts))


def matching(database: Database, words: set[str]) -> tuple[str, Any]:
    """A test of `run_id`, and its value."""
    terms = " ".join(f'"{each}"' if database.dialect == "sqlite" else each for each in sorted(words))
    return f"run_id IN (SELECT run_id FROM words WHERE {_MATCHES[database.dialect]})", terms


def update_index(database: Database) -> None:
    """Content is read in the transaction that indexes it, so that nothing is indexed after it was erased."""
    while not (found := database.query(_INDEXED_TO)) or database.query(_ENDED_SINCE, (int(found[0][0]), 1)):
        with database.transaction() as transaction:
            if not (found := transaction.execute(_INDEXED_TO).fetchall()):
                for statement in _CREATE[database.dialect]:
                    transaction.execute(statement)
                transaction.execute("INSERT INTO meta VALUES ('words.position', ?)", (b"0",))
            if ended := transaction.execute(_ENDED_SINCE, (int(found[0][0]) if found else 0, BATCH)).fetchall():
                _index(transaction, list({run_id: None for _, run_id in ended}))
                transaction.execute("UPDATE meta SET value = ? WHERE name = 'words.position'", (b"%d" % ended[-1][0],))


def _index(transaction: Transaction, run_ids: list[str]) -> None:
    """A run that was resumed gets a further row, with all its words."""
    events: dict[str, list[Event]] = {}
    where = f"run_id IN ({places(run_ids)}) AND kind IN ({places(_KINDS)}) AND content IS NOT NULL"
    sql = f"SELECT run_id, format, kind, facts, content FROM events WHERE {where}"
    for run_id, *stored in transaction.execute(sql, [*run_ids, *_KINDS]).fetchall():
        events.setdefault(run_id, []).append(decode_event(*stored))
    rows = [(" ".join(sorted(words_of(each))), run_id) for run_id, each in events.items()]
    transaction.executemany("INSERT INTO words (terms, run_id) VALUES (?, ?)", rows)


def drop_words(database: Database, transaction: Transaction) -> None:
    """Of the runs that are erased or gone."""
    if transaction.execute(_INDEXED_TO).fetchall():
        transaction.execute(
            "DELETE FROM words WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = words.run_id AND forgotten = 0)"
        )
        if database.dialect == "sqlite":  # which otherwise only marks the words as deleted
            transaction.execute("INSERT INTO words (words) VALUES ('optimize')")
