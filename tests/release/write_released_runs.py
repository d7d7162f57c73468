"""Wrote `written/`, with commit 67dd3a5 on the path. Written by any later code, those files would prove nothing.

PYTHONPATH=RELEASED:RELEASED/telemetry:tests python tests/release/write_released_runs.py FOLDER
"""

import os
import runpy
import signal
import socket
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, redirect_stdout
from pathlib import Path

from support.provider import Provider, refusal
from support.provider import call as wire_call

LONG_AGO = 1_700_000_000 * 10**9


def disguise():
    """Another host, long ago: wherever the journal is opened, its killed run is foreign and silent, and so dead."""
    now = time.time_ns
    shift = now() - LONG_AGO
    time.time_ns = lambda: now() - shift
    socket.gethostname = lambda: "released.invalid"


def in_a_process(work, *arguments, status=0):
    if not (child := os.fork()):
        sys.exit(work(*arguments))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == status, (work, arguments)


def command(*arguments):
    sys.argv = ["harness", *map(str, arguments)]
    runpy.run_module("harness", run_name="__main__")


def command_into(path, *arguments):
    with path.open("w") as file, redirect_stdout(file):
        command(*arguments)


def ordinary_runs():
    from released_shop import shop

    from harness import Variant, score
    from harness.testing import Fault, call

    script = Fault(503), [call("lookup", order=1), call("lookup", order=0)], call("ship", order=1), "It has shipped."
    agent = shop(*script, variant=Variant(retry_seconds=0.001))
    agent.run_sync("Ship order 1.", run_id="answered", user="u7", tags=["team=blue"])
    score("answered", True, name="thumbs", value=1)
    shop(Fault(401, "Bad key.")).run_sync("Hello?", run_id="failed")
    script = call("lookup", order=400), *(call("lookup", order=order) for order in range(40, 47)), "All teapots."
    agent = shop(*script, context_window=1500, constraints=["No refunds."], variant=Variant(mask=False))
    agent.run_sync("Read the orders.", run_id="reduced")
    agent = shop("Hello, Ada.", call("lookup", order=2), "A teapot.")
    agent.run_sync("I am Ada.", run_id="turn-1", conversation="ada")
    agent.run_sync("What is in order 2?", run_id="turn-2", conversation="ada")
    shop(call("refund", order=3)).run_sync("Refund order 3.", run_id="paused")


def outage():
    os.chdir("/")  # the command records its folder
    provider = Provider(wire_call("calculator", {"expression": "6 * 7"}), refusal(402, "No balance."))
    flags = "--model", "scripted", "--base-url", provider.url, "--tools", "calculator", "--temperature", 0.5
    command("run", "What is 6 * 7?", *flags, "--run-id", "outage")


def killed():
    from released_shop import shop

    from harness.testing import call

    os.environ["DIE_WHILE_SHIPPING"] = "1"
    shop(call("lookup", order=4), call("ship", order=4)).run_sync("Ship order 4.", run_id="killed")


def main(folder):
    os.chdir(home := tempfile.mkdtemp())
    os.environ.update(HARNESS_HOME=home, OTEL_TRACES_EXPORTER="none", TZ="UTC")
    disguise()
    in_a_process(ordinary_runs)
    in_a_process(command, "prune", "--older-than", "2020-01-01")  # deletes nothing, and saves the exporter's totals
    in_a_process(outage, status=1)
    in_a_process(killed, status=-signal.SIGKILL)
    in_a_process(command, "export", "turn-2", "--output", folder / "export.json")
    time.time_ns = lambda: 2 * LONG_AGO
    in_a_process(command_into, folder / "runs.json", "runs", "--json")
    with closing(sqlite3.connect("journal.db")) as journal:
        journal.execute("VACUUM INTO ?", (str(folder / "journal.db"),))
    with closing(sqlite3.connect(folder / "journal.db")) as journal:
        journal.execute("PRAGMA journal_mode = WAL")  # as the original is


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
