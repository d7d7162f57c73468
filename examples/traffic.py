"""Scripted traffic for the dashboards and alerts: a shop's agent under two variants, until its order database fails.

A script stands in for the model, with invented delays and prices, so the figures say nothing about real models or
about which variant is better. The loop, the tools and the telemetry are real.
"""

import argparse
import asyncio
import itertools
import math
import random
import sys
import time
from collections import Counter

import shop

from harness import Agent, UsageError, Variant, score, setup_telemetry, tool
from harness.testing import Fault, ScriptedModel, call
from harness_telemetry.journal import JournalError

WINDOW = 3000  # tokens: small, so that one long task fills it
DOLLARS_A_TOKEN = {"input": 0.3e-6, "cached": 0.03e-6, "output": 1.2e-6}


class MeteredModel(ScriptedModel):
    """Serves one task as a provider would: it takes time, caches the prefix that requests share, and charges."""

    def __init__(self, *script):
        super().__init__(*script, context_window=WINDOW)
        self._previous = ()

    async def send(self, request):
        wait = random.lognormvariate(math.log(0.08), 0.5)
        await asyncio.sleep(wait)
        reply = await super().send(request)
        pairs = zip(self._previous, request.messages, strict=False)
        reply.cached_tokens = sum(new.tokens for _, new in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        if request.purpose == "act":
            self._previous = tuple(request.messages)
        reply.first_chunk_seconds = wait / 3
        reply.cost = (
            (reply.input_tokens - reply.cached_tokens) * DOLLARS_A_TOKEN["input"]
            + reply.cached_tokens * DOLLARS_A_TOKEN["cached"]
            + reply.output_tokens * DOLLARS_A_TOKEN["output"]
        )
        return reply


def shop_tools(fault_at):
    @tool(idempotent=True)
    def order_status(number: int) -> str:
        """Say where an order is."""
        if time.monotonic() >= fault_at:
            raise ConnectionError("The order database refused the connection.")
        return shop.order_status(number)

    @tool(idempotent=True, fallback=shop.price)
    def sale_price(product: str, quantity: int = 1) -> str:
        """Give the price of some items in today's sale."""
        raise LookupError("Today's sale has not been published.")

    @tool(idempotent=True)
    def reviews(page: int) -> str:
        """Read a page of the kettle's reviews. Page 0 has them all."""
        return "\n".join(f"Review {page}.{n}: it boils fast and pours well." for n in range(30 if page else 300))

    return [order_status, sale_price, reviews, shop.price, shop.average_rating]


def answers_the_question(answer):
    return answer.startswith(("It ", "They ")) or "That does not answer the question."


def report(prompt):
    return "I could not find out." if "Error" in prompt.results[-1] else f"It is {prompt.results[-1]}."


TRACK = call("order_status", number=1042)
PAGES = [call("reviews", page=page) for page in range(8)]
MISSPELT = [call("price", product="kettle", quantity="some"), call("cost", product="kettle")]

# Each is a task and the model's replies. They come round in this order, so that a short run already has one of each.
ORDER = "Where is order 1042?", [TRACK, report]
RATE_LIMITED = "Has order 1042 left yet?", [Fault(429, "Too many requests."), TRACK, report]
LONG = "What do customers say of the kettle?", [*PAGES, "They like it."]
OVERFLOW = "Does the kettle pour well?", [*PAGES[1:6], Fault(400, "The prompt is too long."), "It does."]
FALLBACK = "What is the kettle's sale price?", [call("sale_price", product="kettle"), report]
CLUMSY = "What does a kettle cost?", [*MISSPELT, call("price", product="kettle"), report]
CORRECTED = "When did order 1042 last move?", [TRACK, "Let me see.", report]
ROUND = [ORDER, LONG, RATE_LIMITED, OVERFLOW, CORRECTED, FALLBACK, CLUMSY, ORDER, ORDER, ORDER, ORDER]

# One task in 12 fails even before the fault, with each kind of blame in turn.
MISHAPS = [
    ("How is the grinder rated?", [call("average_rating", product="grinder"), report]),
    ("What does a teapot cost?", [*[call("price", product="teapot")] * 9, "I could not find out."]),
    ("How is the teapot rated?", [Fault(503, "The service is overloaded.")] * 5),
    ("How is the kettle rated?", [Fault(400, "The request is malformed.")]),
]


async def drive(seconds, rate, fault_after):
    began, outcomes = time.monotonic(), Counter()
    agent = Agent(
        ScriptedModel(),
        name="scripted-shop",
        instructions="You answer questions about a shop. Use the tools, and answer in one sentence.",
        constraints=["Never invent a price."],
        tools=shop_tools(began + fault_after),
        checks=[answers_the_question],
    )
    variants = [Variant.load(name).replace(retry_seconds=0.1) for name in ("default", "classic")]
    tasks = (task for mishap in itertools.cycle(MISHAPS) for task in (*ROUND, mishap))

    async def serve(variant, task, script):
        model = MeteredModel(*script, *script[-1:] * variant.check_retries)  # sent back, it stands by its answer
        result = await agent.replace(model=model, variant=variant).run(task, tags=["scripted"])
        outcomes[f"{variant.name} {result.outcome}"] += 1
        await asyncio.to_thread(score, result.run_id, result.outcome == "success", name="scripted-thumbs")

    async with asyncio.TaskGroup() as group:
        for number, (variant, task) in enumerate((variant, task) for task in tasks for variant in variants):
            if number / rate >= seconds:
                break
            await asyncio.sleep(began + number / rate - time.monotonic())
            group.create_task(serve(variant, *task))
    return outcomes


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seconds", type=float, default=math.inf, help="for how long tasks are begun")
    parser.add_argument("--rate", type=float, default=1, help="tasks a second, over both variants")
    parser.add_argument("--fault-after", type=float, default=180, help="seconds until the database fails; inf is never")
    options = parser.parse_args()
    if not (options.seconds > 0 and 0 < options.rate < math.inf and options.fault_after >= 0):
        parser.error("--seconds and --rate must be above 0, and --fault-after 0 or more.")
    return options


def main():
    options = read_options()
    setup_telemetry()
    print(f"SCRIPTED traffic, {options.rate:g} tasks a second. The fault begins after {options.fault_after:g} s.")
    for outcome, count in sorted(asyncio.run(drive(options.seconds, options.rate, options.fault_after)).items()):
        print(f"{outcome}: {count}")


if __name__ == "__main__":
    try:
        main()
    except (UsageError, JournalError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
