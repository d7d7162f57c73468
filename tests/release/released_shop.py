"""The agent whose runs are in `written/`. Its writes leave a line in the file `done`, in the current folder."""

import os
import signal
from pathlib import Path

from harness import Agent, ToolError, tool
from harness.testing import ScriptedModel


def _did(what):
    with Path("done").open("a") as file:
        print(what, file=file)
    return what


def done():
    return Path("done").read_text().splitlines() if Path("done").exists() else []


@tool(idempotent=True)
def lookup(order: int) -> str:
    """Look up an order."""
    if order == 0:
        raise ToolError("There is no such order.")
    return f"Order {order} holds a teapot. " + "It is fragile. " * order


@tool(approval=True)
def refund(order: int) -> str:
    """Refund an order."""
    return _did(f"refunded {order}")


@tool
def ship(order: int) -> str:
    """Ship an order."""
    said = _did(f"shipped {order}")
    if os.environ.get("DIE_WHILE_SHIPPING"):
        os.kill(os.getpid(), signal.SIGKILL)
    return said


def shop(*script, context_window=None, **arguments):
    model = ScriptedModel(*script, context_window=context_window)
    return Agent(model, name="shop", instructions="Be brief.", tools=[lookup, refund, ship], **arguments)
