"""Memory over 20,000 scripted tasks in one process. Then 1,000 at once: does every record agree with the others?

Run it as `python -m benchmarks.many_tasks`.
"""

import argparse
import asyncio
import sys
import time
from collections import Counter

import psutil
from prometheus_client import REGISTRY

from benchmarks.overhead.driver import base_url, peak_megabytes, require_right, run_tasks
from benchmarks.overhead.report import verdict
from benchmarks.overhead.stage import scratch, serving, take, use_environment
from benchmarks.overhead.with_ours import start
from harness import setup_telemetry
from harness_telemetry import journal
from harness_telemetry.events import EVENTS, Ended
from harness_telemetry.sinks.instruments import LOST, TASKS

PARTS = 10
STEPS = 5
STEADY_AT_ONCE = 20
SETTLING_PARTS = 2  # caches and the allocator's arenas fill first
BYTES_A_TASK_ALLOWED = 250  # about one small object left behind by each task

COUNTERS = {each.KIND: each.COUNTER for each in EVENTS.values() if each.HAS_SPAN and each.COUNTER} | {Ended.KIND: TASKS}


def total(metric: str, **labels: str) -> int:
    samples = (sample for family in REGISTRY.collect() for sample in family.samples)
    return round(sum(s.value for s in samples if s.name == metric and labels.items() <= s.labels.items()))


async def steady(url: str, tasks: int, spans: Counter[str]) -> bool:
    print(f"{tasks:,} scripted tasks of {STEPS} steps, {STEADY_AT_ONCE} at once")
    part, sizes = tasks // PARTS, []
    async with start(base_url(url), STEPS + 2, STEADY_AT_ONCE) as (run, flush):
        for done in range(part, tasks + 1, part):
            require_right(await run_tasks(run, range(done - part, done), STEPS, STEADY_AT_ONCE), STEPS)
            flush()
            sizes.append(psutil.Process().memory_info().rss)
            spans.update(take(url).spans)
            print(f"  after {done:6,}: RSS {sizes[-1] / 1e6:.1f} MB", flush=True)
    growth = (sizes[-1] - sizes[SETTLING_PARTS - 1]) / (tasks - SETTLING_PARTS * part)
    text = f"RSS changes by {growth:+,.0f} bytes a task after the first {SETTLING_PARTS * part:,}"
    print(" ", verdict(growth <= BYTES_A_TASK_ALLOWED, f"{text} (at most {BYTES_A_TASK_ALLOWED})"))
    return growth <= BYTES_A_TASK_ALLOWED


async def crowd(url: str, tasks: int) -> None:
    print(f"{tasks:,} scripted tasks at once, 100 ms a reply")
    async with start(base_url(url, 100), STEPS + 2, tasks) as (run, _):
        began = time.perf_counter()
        require_right(await run_tasks(run, range(tasks), STEPS, tasks), STEPS)
    print(f"  No task failed. It took {time.perf_counter() - began:.1f} s, and {peak_megabytes():.0f} MB at the peak.")


def records_agree(tasks: int, spans: Counter[str]) -> bool:
    store = journal.connect(journal.locate())
    assert store
    rows: Counter[str] = Counter(dict(store.database.query("SELECT kind, count(*) FROM events GROUP BY kind")))
    counted = Counter({kind: total(metric) for kind, metric in COUNTERS.items()})
    lost = {sink: total(LOST, sink=sink) for sink in ("spans", "journal", "metrics", "logs")}
    print(f"All records of the process\n  {'':16} {'journal':>9} {'counter':>9} {'spans':>9}")
    kinds = [kind for kind in COUNTERS if rows[kind] or counted[kind] or spans[kind]]
    for kind in kinds:
        print(f"  {kind:16} {rows[kind]:9,} {counted[kind]:9,} {spans[kind]:9,}")
    print("  Counted as lost:", ", ".join(f"{sink} {count:,}" for sink, count in lost.items()))
    happened = {kind: max(rows[kind], counted[kind], spans[kind]) for kind in kinds}
    sinks = {"journal": rows, "metrics": counted, "spans": spans}
    missing = {sink: sum(happened[kind] - found[kind] for kind in kinds) for sink, found in sinks.items()}
    # The lost counter may say more: a batch that was given up at exit can still arrive.
    agree = happened.get(Ended.KIND) == tasks and all(missing[sink] <= lost[sink] for sink in sinks)
    gaps = ", ".join(f"{sink} {count:,}" for sink, count in missing.items())
    print(
        " ", verdict(agree, f"{tasks:,} tasks ran, and records are missing only if counted as lost (missing: {gaps})")
    )
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, at which memory has not yet settled")
    quick = parser.parse_args().quick
    in_turn, at_once = (20, 10) if quick else (20_000, 1000)
    spans: Counter[str] = Counter()
    with serving() as url, scratch() as home:
        use_environment(home, url)
        is_flat = asyncio.run(steady(url, in_turn, spans))
        asyncio.run(crowd(url, at_once))
        setup_telemetry().shutdown()  # as at any exit, with its bounded wait
        spans.update(take(url).spans)
        return 0 if records_agree(in_turn + at_once, spans) and (is_flat or quick) else 1


if __name__ == "__main__":
    sys.exit(main())
