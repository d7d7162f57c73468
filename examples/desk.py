"""A bicycle shop's support desk: a front agent that hands refunds to another, behind a guard and a hook.

python examples/desk.py                  on a scripted model
python examples/desk.py MODEL BASE_URL   on a real one
"""

import re
import sys
from dataclasses import dataclass

from harness import Agent, HookCall, Model, RunView, ToolContext, ToolError, find_runs, tool
from harness.testing import Prompt, ScriptedModel, call

ORDERS = {"A17": ("ada", "a bell", 12), "B42": ("bo", "a saddle", 60)}


@dataclass
class Customer:
    id: str
    name: str


def own_order(order: str, customer: Customer) -> tuple[str, int]:
    owner, item, price = ORDERS.get(order.upper(), ("", "", 0))
    if owner != customer.id:
        raise ToolError(f"{customer.name} has no order {order}.")
    return item, price


@tool(idempotent=True)
def order_status(order: str, context: ToolContext[Customer]) -> str:
    """Say what an order holds, and where it is."""
    return f"Order {order} is {own_order(order, context.deps)[0]}, and was delivered on Monday."


@tool
def refund(order: str, context: ToolContext[Customer]) -> str:
    """Pay an order's price back."""
    return f"{own_order(order, context.deps)[1]} euros are on their way back to {context.deps.name}."


def greeting(run: RunView[Customer]) -> str:
    return f"You serve {run.deps.name} at a bicycle shop. Always answer by using a tool. Refunds go to billing."


def no_passwords(task: str) -> str | None:
    return "We never need your password. Please ask again without it." if "password" in task.lower() else None


async def hide_cards(hooked: HookCall, proceed):
    for message in hooked.messages:
        message["content"] = re.sub(r"\b(?:\d{4} ?){3}\d{4}\b", "[card]", message["content"])
    return await proceed()


def desk(model: Model) -> Agent:
    billing = Agent(
        model, name="billing", instructions="You make refunds, by calling refund.", tools=[refund], hooks=[hide_cards]
    )
    return Agent(
        model,
        name="desk",
        instructions=greeting,
        tools=[order_status],
        guards=[no_passwords],
        hooks=[hide_cards],
        handoffs=[billing],
    )


def script(prompt: Prompt):
    last, is_billing = prompt.messages[-1], "You make refunds" in prompt.messages[0].text
    if last.role == "tool" and last.tool != "transfer_to_billing":
        return last.text
    if "refund" in prompt.task.lower():
        return call("refund", order="A17") if is_billing else call("transfer_to_billing")
    return "You are welcome." if "Thanks" in prompt.task else call("order_status", order="A17")


def main(model: Model) -> None:
    agent, ada = desk(model), Customer("ada", "Ada")

    # The app has kept a first exchange by itself, and gives it as the history.
    history = agent.run_sync("Where is order A17?", user=ada.id, deps=ada).messages
    for task in ("My password is hunter2.", "Refund order A17 to my card 4111 1111 1111 1111.", "Thanks!"):
        result = agent.run_sync(task, user=ada.id, deps=ada, history=history, conversation="ada-1", private=True)
        history = None  # from here on, the conversation has it
        print(f"> {task}\n{result.agent} ({result.outcome}): {result.output}")

    for run in find_runs(agent="desk", user="ada", text="refund", since="1h"):
        print(f"Found {run.run_id}, which called:", *(each.tool for step in run.steps for each in step.calls))


if __name__ == "__main__":
    main(Model(sys.argv[1], base_url=sys.argv[2], temperature=0) if len(sys.argv) > 2 else ScriptedModel(script))
