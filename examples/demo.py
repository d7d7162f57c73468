"""Runs four tasks through the real loop with the shop's tools, then shows why one of them fails."""

import argparse
import difflib
import os
import subprocess
import sys
from decimal import Decimal

import shop

from harness import Agent, Model, UsageError, setup_telemetry
from harness.testing import ScriptedModel, call
from harness_telemetry.journal import JournalError, home

# A script stands in for the model. It chooses the calls, and knows only what the tools really return.


def track_order(results):
    return f"Order 1042: {results[0]}." if results else call("order_status", number=1042)


def add_up_basket(results):
    if not results:
        return [call("price", product="kettle", quantity=3), call("price", product="teapot", quantity=2)]
    return f"Together they cost {sum(Decimal(result.split()[0]) for result in results)} EUR."


def correct_a_name(results):
    if not results:
        return call("average_rating", product="tea pot")
    if len(results) == 1:
        products = results[0].partition("It sells: ")[2].split(", ")
        return call("average_rating", product=difflib.get_close_matches("tea pot", products)[0])
    return f"Customers give it {results[-1]}."


def meet_a_crash(results):
    if not results:
        return call("average_rating", product="grinder")
    return f"Customers give it {results[0]}." if results[0].endswith("of 5") else "I could not get its rating."


TASKS = {
    "Where is order 1042?": track_order,
    "What is the price of 3 kettles and 2 teapots together?": add_up_basket,
    "What is the average rating of the tea pot?": correct_a_name,
    "What is the average rating of the grinder?": meet_a_crash,
}


def choose_model():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a real model's name; without it, a script stands in")
    parser.add_argument("--base-url", help="its OpenAI-compatible endpoint")
    options = parser.parse_args()
    if options.model:
        return Model(options.model, base_url=options.base_url, temperature=0), f"{options.model}, at temperature 0"
    if options.base_url:
        raise UsageError("BASE_URL needs a MODEL too.")
    scripted = ScriptedModel(lambda prompt: TASKS[prompt.task](prompt.results))
    return scripted, "SCRIPTED. A script chooses the calls; the loop, the tools and the telemetry are real"


def main():
    model, label = choose_model()
    setup_telemetry(log=os.environ.get("HARNESS_LOG") or str(home() / "demo.log"))
    agent = Agent(
        model,
        name="shop",
        instructions="You answer questions about a shop. Use the tools, and answer in one sentence.",
        tools=[shop.order_status, shop.price, shop.average_rating],
    )
    print(f"Model: {label}.")
    failed = []
    for task in TASKS:
        print(f"\n> {task}", flush=True)
        result = agent.run_sync(task, tags=["demo"])
        print(f"  {printable(result.output or result.cause)}")
        print(f"  [{result.outcome}] steps: {result.steps}, tool calls: {result.usage.tool_calls}, run {result.run_id}")
        if result.outcome != "success":
            failed.append(result)
        if result.reason == "model_error":
            break  # the other tasks would meet the same endpoint
    for result in failed:
        print(f"\nWhy did that go wrong?\n$ harness show {result.run_id}\n", flush=True)
        subprocess.run([sys.executable, "-m", "harness", "show", result.run_id], check=False)
    print("\n'success' means that the model answered. `.venv/bin/harness runs` lists these runs.")
    return 1 if result.reason == "model_error" else 0


def printable(text):
    """A real model's words stay text on a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (UsageError, JournalError) as error:
        sys.exit(str(error))
