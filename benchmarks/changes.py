"""How often `harness changes` is right on simulated days, and how long it takes on a journal of 100,000 runs.

    python benchmarks/changes.py [causes] [steady] [speed]

Exits with 1 if a cause comes first in under 90% of its incidents, over 5% of steady days claim a fall, or it takes 5 s.
"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.analysis.changes import find_changes
from harness.statistics.onset import find_fall
from harness_telemetry.journal import RunFilter, connect
from support.cli import COMMAND
from support.fleet import PostgresServer
from support.incidents import CAUSES, is_named_first, record, simulate

INCIDENTS = 50
FIRST_SEED = 5000  # the tests, and the choice of thresholds, use lower ones
STEADY_DAYS = {12: 1000, 30: 1000, 100: 1000, 300: 1000, 3000: 500}  # by their number of runs
RATES = (0.1, 0.5, 0.7, 0.9, 0.99)


def causes(folder):
    print(f"Of {INCIDENTS} incidents each, with a decoy: found, true cause first")
    worst = INCIDENTS
    for cause in CAUSES:
        found = first = 0
        for seed in range(FIRST_SEED, FIRST_SEED + INCIDENTS):
            journal, agent = connect(f"{folder}/{cause}.db"), f"agent{seed}"
            record(journal, agent, simulate(seed, cause))
            changes = find_changes(journal, RunFilter(agent=agent))
            found, first = found + changes.dropped, first + is_named_first(changes, cause)
        for file in Path(folder).glob(f"{cause}.db*"):
            file.unlink()
        print(f"  {cause:<30} {found:4} {first:4}", flush=True)
        worst = min(worst, first)
    return worst >= 0.9 * INCIDENTS


def steady(_):
    print("Steady days that claim a fall, at success rates of", ", ".join(f"{rate:.0%}" for rate in RATES))
    dice, worst = random.Random(0), 0
    for size, days in STEADY_DAYS.items():
        claims = [
            statistics.fmean(bool(find_fall([dice.random() > rate for _ in range(size)])) for _ in range(days))
            for rate in RATES
        ]
        print(f"  {size:5} runs, {days} days:", *(f"{each:5.1%}" for each in claims), flush=True)
        worst = max(worst, *claims)
    return worst <= 0.05


def speed(folder):
    with PostgresServer() as server:
        places = {"SQLite": f"{folder}/large.db", "PostgreSQL": server.new_database()}
        return max(_seconds(name, location) for name, location in places.items()) < 5


def _seconds(name, location):
    record(connect(location), "support", simulate(0, "renamed field", before=70_000, after=30_000))
    walls, cpus = [], []
    for _ in range(5):
        began, used = time.monotonic(), _cpu_of_children()
        command = [*COMMAND, "changes", "--json"]
        out = subprocess.check_output(command, env=os.environ | {"HARNESS_JOURNAL": location})
        walls.append(time.monotonic() - began)
        cpus.append(_cpu_of_children() - used)
        found = json.loads(out)
        assert found["before"]["runs"] + found["after"]["runs"] == 100_000
        assert found["suspects"][0]["kind"] == "tool_result"
    wall = statistics.median(walls)
    print(f"{name}: median {wall:.1f} s, slowest {max(walls):.1f} s; the command's CPU {statistics.median(cpus):.1f} s")
    return wall


def _cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    parts = {"causes": causes, "steady": steady, "speed": speed}
    with tempfile.TemporaryDirectory() as temporary:
        passed = [parts[name](temporary) for name in sys.argv[1:] or parts]
    sys.exit(not all(passed))
