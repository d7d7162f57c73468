"""Records a day of SCRIPTED traffic with one incident in it, and prints the command that opens the viewer on it.

The runs go through the real loop, on a clock that skips the waits. Their journal is their own, and made anew.
"""

import asyncio
import os
import random
import shlex
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from helpdesk.helpdesk import CURRENT, INSTRUCTIONS, PRICES, SECOND_TRY, agent, world

from harness import JournalError, UsageError, score
from harness_telemetry.journal import home

HERE = Path(__file__).resolve().parent
VISITS = 640
# When things happen, in hours before now.
BEGINNING, REWORDING, COMPARISON, SPLIT, INCIDENT, END = 23.5, 18, 13, 12, 3, 0.05
USERS = [f"customer-{number}" for number in range(101, 181)]

real_time_ns = time.time_ns
dice = random.Random(24)


def day_time_ns():
    return real_time_ns() + int(world.skipped_seconds * 1e9)


def set_clock(hours_ago):
    world.skipped_seconds = -hours_ago * 3600


def question():
    product = dice.choice(list(PRICES))
    (task,) = dice.choices(
        [
            f"Where is order {dice.randrange(1000, 1120)}?",
            f"What do {dice.randint(2, 6)} {product}s cost?",
            f"Is the {product} in stock?",
            "How long do I have to return a gift?",
        ],
        weights=[55, 35, 7, 3],
    )
    return task


async def visit(desk, number):
    """One customer's question, or now and then a conversation."""
    job = {"user": dice.choice(USERS), "tags": ["scripted", dice.choice(["web", "mobile"])]}
    tasks = [question()]
    if number % 40 == 20:
        job["conversation"] = f"chat-{number}"
        tasks += [question(), question(), "Thank you."]
    results = []
    for task in tasks:
        world.is_provider_down = dice.random() < 0.015
        results.append(result := await desk.run(task, run_id=f"{dice.getrandbits(64):016x}", **job))
        world.is_provider_down = False
        world.spend(8)
        if result.outcome == "success" and dice.random() < 0.25:
            is_pleased = dice.random() < 0.93
            score(result.run_id, is_pleased, name="helpful", comment="" if is_pleased else "Too curt.")
    return results


async def traffic(journal):
    first = agent.replace(journal=journal)
    reworded = first.replace(instructions=f"{INSTRUCTIONS}\nBe polite.")
    split = reworded.replace(variant={CURRENT: 2, SECOND_TRY: 1})
    results = []
    for number in range(VISITS):
        hours_ago = BEGINNING - (BEGINNING - END) * number / VISITS
        set_clock(hours_ago)
        world.status_field = "status" if hours_ago > INCIDENT else "state"
        results += await visit(first if hours_ago > REWORDING else reworded if hours_ago > SPLIT else split, number)
    set_clock(END)
    return [*results, await split.run("Please refund order 1042.", user=USERS[0], tags=["scripted", "web"])]


def compare():
    """`harness compare`, as it ran before the split. It takes its process's output over, so it gets one of its own."""
    from harness.cli import main

    sys.argv[1:] = ["compare", str(HERE / "helpdesk/suite.csv"), "--agent", f"{HERE / 'helpdesk/helpdesk.py'}:agent"]
    sys.argv += ["--variant", CURRENT, "--variant", SECOND_TRY, "--repeats", "3", "--concurrency", "1"]
    set_clock(COMPARISON)
    with patch("time.time_ns", day_time_ns):
        main()


def main():
    journal = home() / "scripted-day.db"
    for suffix in ("", "-wal", "-shm"):
        Path(f"{journal}{suffix}").unlink(missing_ok=True)
    # Neither the user's journal, nor their settings, nor their collector has any part in the day.
    for name in [name for name in os.environ if name.startswith(("HARNESS_", "OTEL_"))]:
        del os.environ[name]
    os.environ |= {"HARNESS_JOURNAL": str(journal), "OTEL_SDK_DISABLED": "true", "HARNESS_LOG": os.devnull}
    print("\nRecording a day of SCRIPTED traffic. Its figures say nothing about real models.", flush=True)

    command = [sys.executable, "-c", "import day; day.compare()"]
    with subprocess.Popen(command, cwd=HERE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as comparing:
        with patch("time.time_ns", day_time_ns):
            results = asyncio.run(traffic(journal))
        _, complaint = comparing.communicate()
    if comparing.returncode:
        sys.exit(complaint)

    outcomes = Counter(each.outcome for each in results).most_common()
    print(f"{len(results)} runs: {', '.join(f'{count} {outcome}' for outcome, count in outcomes)}.")
    print(f"Success fell {INCIDENT} hours ago. To find out why, run this and open http://127.0.0.1:8400\n")
    # On any free port, the day's metrics stay out of a Prometheus that is watching real agents.
    program = short(Path(sys.executable).with_name("harness"))
    print(f"HARNESS_JOURNAL={short(journal)} {program} serve --review --metrics-port 0")


def short(path):
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


if __name__ == "__main__":
    try:
        main()
    except (UsageError, JournalError) as error:
        sys.exit(str(error))
