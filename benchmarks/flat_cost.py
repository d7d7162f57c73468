"""Does a late turn of a conversation, or a late step of a task, cost what an early one does? The model is scripted.

Run it as `python -m benchmarks.flat_cost`. CPU is this process's, so a PostgreSQL server's share is not in it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

from benchmarks.overhead.report import verdict
from benchmarks.overhead.stage import scratch
from harness import Agent, Variant, tool
from harness.testing import Line, Prompt, ScriptedModel, call

WINDOW = 8000
SAMPLE = 40  # turns to a figure: enough to span several checkpoints and summaries
GROWTH_ALLOWED = 1.5
POLICIES = {
    "default": Variant(),
    "classic": Variant.load("classic"),
    "bare with keep_turns": Variant.load("bare").replace(keep_turns=10),
}
KINDS = ("plain", "tools", "hand-offs", "failing")


@tool(idempotent=True)
async def lookup(order: str) -> str:
    """Look up an order."""
    return f"Order {order} was sent on Tuesday. " + "It has three parcels. " * 10


@tool
async def note(order: str) -> str:
    """Add a note to an order."""
    return f"Noted on {order}."


def script_for(kind: str) -> Callable[[Prompt], Line]:
    def reply(prompt: Prompt) -> Line:
        if prompt.purpose != "act":
            return "The user asked about orders, and was told when each was sent."
        last = next(each for each in reversed(prompt.messages) if each.kind == "task" or each.role == "tool")
        if kind == "plain" or last.role == "tool":
            return "An answer of modest length, with the number 4711 in it. " * 4
        number = int(last.text.split()[1])
        if kind == "hand-offs":
            return call("transfer_to_billing") if number == 3 else call("lookup", order=f"A-{number}")
        return call("note" if number % 3 == 0 else "lookup", order=f"A-{number}")

    return reply


def agent_for(policy: str, kind: str, journal: str) -> Agent:
    """With hand-offs, each turn goes to the agent that has the conversation. A failing one is blamed."""
    model = ScriptedModel(script_for(kind), context_window=WINDOW)
    billing = Agent(model, name="billing", tools=[lookup], journal=journal)
    return Agent(
        model,
        tools=[] if kind == "plain" else [lookup, note],
        handoffs=[billing] if kind == "hand-offs" else [],
        checks=[lambda answer: False] if kind == "failing" else [],
        variant=POLICIES[policy].replace(check_retries=0),
        journal=journal,
    )


def take_turns(agent: Agent, kind: str, conversation: str, numbers: range) -> list[float]:
    """CPU ms for each."""
    costs = []
    for number in numbers:
        before = time.process_time()
        result = agent.run_sync(f"Question {number} " + "blah " * 30, conversation=conversation)
        costs.append((time.process_time() - before) * 1000)
        assert (result.outcome == "success") != (kind == "failing"), result.cause
    return costs


def go_on(policy: str, kind: str, journal: str, conversation: str, first: int) -> None:
    """In a process that has never seen the conversation. Another one warms it up, so imports are not counted."""
    agent = agent_for(policy, kind, journal)
    take_turns(agent, kind, f"{conversation}-warm-{first}", range(12))
    costs = take_turns(agent, kind, conversation, range(first, first + SAMPLE))
    tracemalloc.start()
    take_turns(agent, kind, conversation, range(first + SAMPLE, first + SAMPLE + 1))
    print(json.dumps([costs[0], mean(costs), tracemalloc.get_traced_memory()[1] / 1e6]))


def conversation_costs(policy: str, kind: str, journal: str, turns: int) -> None:
    agent, name, done, figures = agent_for(policy, kind, journal), os.urandom(4).hex(), 0, []
    for first in (min(100, turns // 10), turns):
        take_turns(agent, kind, name, range(done, first))
        code = f"from benchmarks.flat_cost import go_on; go_on{policy, kind, journal, name, first!r}"
        child = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True)
        figures.append((first, *json.loads(child.stdout)))
        done = first + SAMPLE + 1
    said = "; ".join(
        f"from turn {at:,}: {cpu:.1f} ms (the first {one:.1f}), {mb:.1f} MB" for at, one, cpu, mb in figures
    )
    print(" ", verdict(figures[1][2] <= GROWTH_ALLOWED * figures[0][2], f"{policy}, {kind}: {said}"), flush=True)


def step_costs(policy: str, journal: str, steps: int) -> None:
    def seconds_for(count: int) -> float:
        left = iter(range(count))

        def reply(prompt: Prompt) -> Line:
            if prompt.purpose != "act":
                return "Several orders were looked up, and more are to come."
            return "Done." if (number := next(left, None)) is None else call("lookup", order=f"A-{number}")

        model, variant = ScriptedModel(reply, context_window=WINDOW), POLICIES[policy].replace(max_steps=count + 2)
        agent, before = Agent(model, tools=[lookup], variant=variant, journal=journal), time.process_time()
        assert agent.run_sync("Look up every order.").steps == count + 1
        return time.process_time() - before

    short, long = (median(seconds_for(count) for _ in range(3)) for count in (steps // 10, steps))
    said = f"{policy}: {steps // 10:,} steps take {short:.2f} s, and {steps:,} take {long:.2f} s"
    print(" ", verdict(long <= GROWTH_ALLOWED * 10 * short, said), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--journal", help="a postgresql:// URL; by default, a temporary SQLite file")
    given = parser.parse_args()
    os.environ["OTEL_SDK_DISABLED"] = "true"
    with scratch() as home:
        journal = given.journal or str(Path(home) / "journal.db")
        print(f"One task in a window of {WINDOW:,} tokens: CPU, the median of 3 runs")
        for policy in POLICIES if given.steps else ():
            step_costs(policy, journal, given.steps)
        print(f"A turn in a new process: mean CPU of {SAMPLE} turns, and the peak of Python's allocations in one")
        cases = [*(("default", kind) for kind in KINDS), *((policy, "tools") for policy in list(POLICIES)[1:])]
        for policy, kind in cases if given.turns else ():
            conversation_costs(policy, kind, journal, given.turns)


if __name__ == "__main__":
    main()
