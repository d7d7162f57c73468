"""An application that sends itself a signal during its first write. Arguments: the scene, the signal, and `setup`."""

import asyncio
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import Agent, setup_telemetry
from harness.testing import ScriptedModel, call

scene, number, first = sys.argv[1], getattr(signal, sys.argv[2]), threading.Lock()


def pay(task: str, n: int) -> str:
    """Write."""
    print(task, flush=True)
    if first.acquire(blocking=False):
        time.sleep(0.1)  # until the main thread waits
        os.kill(os.getpid(), number)
        time.sleep(0.4)
    return "paid"


def ask() -> str:
    """Ask from the tool's thread."""
    return agent.run_sync("pay").output


async def ask_blocking() -> str:
    """Ask on the loop."""
    return agent.run_sync("pay").output


def script(prompt):
    return "Done." if len(prompt.results) == 3 else call("pay", task=prompt.task, n=len(prompt.results))


agent = Agent(ScriptedModel(script), tools=[pay])


def in_thread(work, daemon=False):
    started = threading.Thread(target=work, daemon=daemon)
    started.start()
    while started.is_alive():
        time.sleep(0.01)


def thread():
    in_thread(lambda: agent.run_sync("pay"))


def daemon():
    in_thread(lambda: agent.run_sync("pay"), daemon=True)


def loop_in_thread():
    in_thread(lambda: asyncio.run(agent.run("pay")))


def pool():
    with ThreadPoolExecutor(1) as threads:
        [threads.submit(agent.run_sync, task) for task in ("pay", "queued", "queued")][-1].result()


def open_pool():
    threads = ThreadPoolExecutor(1)
    [threads.submit(agent.run_sync, task) for task in ("pay", "queued", "queued")][-1].result()


def to_thread():
    asyncio.run(asyncio.to_thread(agent.run_sync, "pay"))


def loop():
    asyncio.run(ask_blocking())


def nested():
    Agent(ScriptedModel(call("ask"), call("pay", task="outer", n=0)), tools=[ask, pay]).run_sync("ask")


def nested_blocking():
    outer = Agent(ScriptedModel(call("ask_blocking"), call("pay", task="outer", n=0)), tools=[ask_blocking, pay])
    asyncio.run(outer.run("ask"))


def going_on():
    with ThreadPoolExecutor(1) as threads:
        with suppress(SystemExit, KeyboardInterrupt):
            threads.submit(agent.run_sync, "pay").result()
        threads.submit(agent.run_sync, "later").result()
    agent.run_sync("later")


def own_exit():
    signal.signal(number, lambda *_: sys.exit(7))
    loop()


def own_handler():
    signal.signal(number, lambda *_: None)
    loop()


if sys.argv[3:]:
    setup_telemetry(log="off")
globals()[scene]()
