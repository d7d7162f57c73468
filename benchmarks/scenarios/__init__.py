'''Runs with a known cause of failure, which `benchmarks/blame.py` holds blame to. The model is simulated.

A domain is a module of this package with a list `SCENARIOS`. A scenario is a `Setup` that succeeds, and one change to
it that makes it fail:

    @tool(idempotent=True)
    def stock(item: str) -> dict:
        """Say how many of an item are in stock."""
        return {"item": item, "count": {"teapot": 7}[item]}

    def policy(mind):  # runs from the top for each request; `ask` returns once the request holds the value
        count = mind.ask("stock", "count", r'"count": ?(\\d+)', item="teapot")
        return f"We have {count}."

    SHOP = Setup("How many teapots have we?", [stock], policy, row={"contains": "have 7"})
    SCENARIOS = [
        Scenario("outage", "tool", SHOP, returns("stock", "Service unavailable")),
        Scenario("made-up-item", "model", SHOP, sends("stock", item="SKU-1"), decoy=outage(503, times=1)),
        Scenario("stale-count", "tool", SHOP, returns("stock", {"item": "teapot", "count": 9}), is_shown=False),
    ]

- **Changes** are in `changes.py`. Each is a function from a Setup to a Setup, so it serves as a cause, a decoy, or to
  make another healthy setup: `knobs(max_steps=30)(SHOP)`. `both` joins several.
- **The model** is in `model.py`. It keeps nothing between requests, so it loses what is cut. Its `Habits` say when it
  retries, reads again, guesses or gives up, and it answers requests to summarise, reflect and wrap up by itself. A
  policy may also read `mind.results(tool)` and return a `call(...)` of its own. A model's fault is a flaw in the policy
  or the habits; the healthy setup's model is the sound one that `--prove` is offered.
- **Grading** is by `checks` (a bare lambda, or a function that returns a message), by a suite's `row`, or by nothing,
  where the faulty run ends at a limit or an error. A model that gives up has answered, so only grading fails that run.
- **Forks** meet the cause again, unless it has `times=`. So keep no state in tools: for something that takes a while,
  take a `ToolContext` and read its `step`. Seconds are real, but scenarios overlap, so a hang of 10 s is affordable.

The runner refuses a scenario unless the healthy run succeeds, with the decoy too, and the cause fails it, without the
decoy too. List a domain in `DOMAINS` there, and try it with `python -m benchmarks.blame --domains NAME --sound-only`,
which prints no score. One that is listed in `HELD_OUT` also needs `--held-out`, and measures the rules only while
whoever writes them has not read it.
'''

from benchmarks.scenarios.changes import (
    acts,
    alters,
    both,
    delays,
    detour,
    graded,
    habits,
    knobs,
    lags,
    limits,
    misreads,
    options,
    outage,
    raises,
    returns,
    rewired,
    sends,
    skips,
)
from benchmarks.scenarios.model import Habits, Mind
from benchmarks.scenarios.scenario import Scenario, Setup

__all__ = [
    "Habits", "Mind", "Scenario", "Setup", "acts", "alters", "both", "delays", "detour", "graded", "habits", "knobs",
    "lags", "limits", "misreads", "options", "outage", "raises", "returns", "rewired", "sends", "skips",
]  # fmt: skip
