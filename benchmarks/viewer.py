"""How quickly `harness serve` answers, from a journal of 100,000 runs: the demo's scripted day, copied under new ids.

Run it as `python -m benchmarks.viewer [--postgres]`. It exits with 1 if a median of the first table is over 300 ms.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from harness import Agent, Variant, tool
from harness.testing import ScriptedModel, call
from harness_telemetry.journal import connect
from harness_telemetry.journal.rows import INSERT_RUN, RUN_COLUMNS, insert_events
from support.exporter import serving
from support.fleet import PostgresServer
from support.telemetry import events, lookup, the_journal

ROOT = Path(__file__).parents[1]
RUNS = 100_000
LIMIT_MS = 300
TASK = "Look three keys up, and say what they have in common. " * 4
EVENT_COLUMNS = "run_id, seq, format, kind, facts, content"
PAGES = {
    "the overview": "/",
    "the overview of a week": "/overview?since=7d",
    "search: a common word": "/runs?q=order",
    "search: a word of results": "/runs?q=carrier",
    "search: two words, filtered": "/runs?q=grinder+stock&blame=tool",
    "search: an absent word": "/runs?q=samovar",
    "search: the start of an id": "/runs?q=abcdef12",
    "the newest runs": "/runs",
    "by outcome and blame": "/runs?outcome=failure&blame=tool",
    "the last page": "/runs?page=2000",
    "a tag with no runs": "/runs?tag=absent",
}


@tool(idempotent=True)
async def dump() -> str:
    """Read a large log."""
    return "a line of the log\n" * 500_000


def fill_journal(home):
    """Every copy falls in the same day, a moment before its original, so the overview reads them all."""
    subprocess.run([sys.executable, ROOT / "examples/day.py"], check=True, stdout=subprocess.DEVNULL)
    day, database = connect(f"{home}/scripted-day.db").database, the_journal().database
    runs = day.query(f"SELECT {RUN_COLUMNS} FROM runs WHERE origin = 'live'")
    of_live_runs = "run_id IN (SELECT run_id FROM runs WHERE origin = 'live') ORDER BY position"
    with database.transaction() as transaction:
        transaction.executemany(INSERT_RUN, runs)
        insert_events(transaction, day.query(f"SELECT {EVENT_COLUMNS} FROM events WHERE {of_live_runs}"))
        numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {RUNS // len(runs)})"
        changed = {"run_id": "run_id || '-' || i", "started": "started - i * 1000000", "conversation": "''"}
        for table, columns in (("runs", RUN_COLUMNS), ("events", EVENT_COLUMNS)):
            copied = ", ".join(changed.get(each, each) for each in columns.split(", "))
            transaction.execute(f"{numbers} INSERT INTO {table} ({columns}) SELECT {copied} FROM n CROSS JOIN {table}")


def large_runs():
    model = ScriptedModel(*(call("lookup", key=str(number)) for number in range(999)), "Done.")
    Agent(model, tools=[lookup], variant=Variant(max_steps=1000)).run_sync(TASK, run_id="long")
    Agent(ScriptedModel(call("dump"), "Done."), tools=[dump]).run_sync(TASK, run_id="huge")
    return {
        "1,000 steps: waterfall": "/runs/long",
        "1,000 steps: context": "/runs/long/context",
        "1,000 steps: last request": f"/runs/long/events/{events('long', 'chat')[-1].seq}",
        "1,000 steps: side by side": "/compare?run=long&run=long",
        "9 MB result: its event": f"/runs/huge/events/{events('huge', 'execute_tool')[0].seq}",
    }


def measure(client, name, path):
    times = []
    for _ in range(10):
        began = time.perf_counter()
        size = len(client.get(path).raise_for_status().content)
        times.append((time.perf_counter() - began) * 1000)
    print(f"{name:<28} median {statistics.median(times):4.0f} ms, first {times[0]:4.0f} ms, {size / 1000:4.0f} KB")
    return statistics.median(times)


def main():
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        journal = stack.enter_context(PostgresServer()).new_database() if "--postgres" in sys.argv else ""
        os.environ.update(HARNESS_HOME=home, HARNESS_JOURNAL=journal)
        fill_journal(home)
        print(f"{the_journal().database.query('SELECT count(*) FROM runs')[0][0]:,} runs")
        served = stack.enter_context(serving())
        client = stack.enter_context(httpx.Client(base_url=served.viewer, trust_env=False, timeout=600))
        began = time.perf_counter()
        client.get("/runs?q=order").raise_for_status()
        print(f"The first search waited {time.perf_counter() - began:.0f} s for the index of words.")
        wait_until_counted(served)
        if journal:  # as autovacuum would have, had the runs taken a day to come
            the_journal().database.query("ANALYZE")
        slowest = max(measure(client, name, path) for name, path in PAGES.items())
        print()
        measure(client, "what changed", "/changes")
        for name, path in large_runs().items():
            measure(client, name, path)
    sys.exit(slowest > LIMIT_MS)


def wait_until_counted(served):
    """The same process serves /metrics, and first reads the whole journal for them."""
    while served.total("harness_tasks_total") < RUNS:
        time.sleep(2)


if __name__ == "__main__":
    main()
