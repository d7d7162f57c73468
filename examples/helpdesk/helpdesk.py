"""A shop's help desk, on a script that stands in for a model and now and then makes a model's mistakes."""

import random
import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from harness import Agent, ToolError, tool
from harness.testing import Fault, ScriptedModel, call

PRICES = {"kettle": Decimal("34.50"), "teapot": Decimal("18.00"), "grinder": Decimal("52.90")}
STATUSES = ["being packed", "with the carrier", "delivered"]
CURRENT, SECOND_TRY = (str(Path(__file__).with_name(f"{name}.toml")) for name in ("current", "second-try"))
INSTRUCTIONS = "You answer a shop's customers.\nUse the tools, and answer in one sentence."


@dataclass
class World:
    """What lies outside the agent. `examples/day.py` changes it as the day goes on."""

    dice: random.Random = field(default_factory=lambda: random.Random(7))
    status_field: str = "status"
    is_provider_down: bool = False
    skipped_seconds: float = 0  # how far the day's clock is ahead of the real one

    def spend(self, seconds):
        self.skipped_seconds += seconds * self.dice.lognormvariate(0, 0.3)


world = World()


@tool(idempotent=True)
async def find_order(number: int) -> dict:
    """Find an order by its number."""
    world.spend(0.2)
    return {"number": number, world.status_field: STATUSES[number % 3], "items": 1 + number % 4}


@tool(idempotent=True)
async def price(product: str, quantity: int) -> str:
    """Give the price of some items of one product."""
    world.spend(0.05)
    if product not in PRICES:
        raise ToolError(f"The shop has no {product!r}. It sells: {', '.join(PRICES)}")
    return f"{PRICES[product] * quantity} EUR"


@tool(idempotent=True)
async def stock(product: str) -> str:
    """Say how many items of a product are in stock."""
    world.spend(0.3)
    return f"{ {'kettle': 14, 'teapot': 6}[product] } in stock"  # nobody has counted the grinders


@tool(idempotent=True)
async def returns_policy(page: int) -> str:
    """Read one of the four pages of the returns policy."""
    world.spend(0.1)
    clauses = (f"Clause {page}.{n}: goods of class {page}{n} may go back within {10 * page} days." for n in range(30))
    return " ".join(clauses)


@tool(approval=True)
async def refund(number: int) -> str:
    """Pay an order's price back."""
    world.spend(0.6)
    return f"Order {number} was refunded."


def gives_the_status(answer, run):
    is_told = not run.task.startswith("Where") or any(each in answer for each in STATUSES)
    return is_told or "The answer should say where the order is."


def quotes_the_right_price(answer, run):
    prices = [each.result for each in run.calls if each.tool == "price" and each.status == "ok"]
    return not prices or prices[-1] in answer or f"The price is {prices[-1]}."


def gives_the_stock(answer, run):
    return "in stock" not in run.task or "in stock" in answer or "The answer should say how many are left."


def script(prompt):
    world.spend(0.9)
    if world.is_provider_down:
        return Fault(503, "The service is overloaded.")
    begun = max(place for place, each in enumerate(prompt.messages) if each.kind == "task")
    results = [each.text for each in prompt.messages[begun:] if each.role == "tool"]
    task = prompt.task
    number = int(found[0]) if (found := re.search(r"\d+", task)) else 0
    product = next((each for each in PRICES if each in task), "")
    if prompt.purpose != "act":
        return "I have not found the answer yet."
    if task.startswith("Where"):
        return track(number, results)
    if "cost" in task:
        return quote(product, number, results, prompt.messages[0].text)
    if "in stock" in task:
        if not results:
            return call("stock", product=product)
        return f"We have {results[-1]}." if results[-1].endswith("in stock") else "I could not find that out."
    if "refund" in task:
        return results[-1] if results else call("refund", number=number)
    if "return" in task:
        if len(results) < 4:
            return call("returns_policy", page=len(results) + 1)
        return f"You have {re.search(r'within (.*? days)', results[-1])[1]}."
    return "You are welcome."


def track(number, results):
    if not results or number % 53 == 0:  # for a few orders it asks again and again
        return call("find_order", number=number)
    found = re.search(r'"status": ?"(.*?)"', results[-1])
    return f"Order {number} is {found[1]}." if found else f"I found order {number}, but it has no status."


def quote(product, quantity, results, instructions):
    """The only part of the script that reads the prompt. It knows the sentences of `exact.toml` and `rounded.toml`."""
    if not results:
        return call("price", product=f"{product}s" if world.dice.random() < 0.1 else product, quantity=quantity)
    if not results[-1].endswith("EUR"):
        return call("price", product=product, quantity=quantity)
    slip = 10 if world.dice.random() < 0.2 and "Copy prices exactly" not in instructions else 0
    total = Decimal(results[-1].split()[0]) + slip
    return f"They cost {round(total) if 'Round prices' in instructions else total} EUR."


agent = Agent(
    ScriptedModel(script, context_window=4000),
    name="scripted-helpdesk",
    instructions=INSTRUCTIONS,
    tools=[find_order, price, stock, returns_policy, refund],
    checks=[gives_the_status, quotes_the_right_price, gives_the_stock],
    variant=CURRENT,
)
