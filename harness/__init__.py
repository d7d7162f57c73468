"""An agent harness that explains itself. Names load when first used, which keeps the command line quick to start."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.agent import Agent
    from harness.analysis.runs import find_runs
    from harness.attachments import File
    from harness.control.graders import RunView
    from harness.errors import ToolError, UsageError
    from harness.evals.scores import score
    from harness.hooks import HookCall
    from harness.model.model import Model
    from harness.model.prices import Prices
    from harness.result import Pending, Result
    from harness.state.usage import Usage
    from harness.tools.context import ToolContext
    from harness.tools.declare import Tool, tool
    from harness.tools.mcp.server import McpServer
    from harness.variant import Variant
    from harness_telemetry.journal import JournalError
    from harness_telemetry.otlp.setup import setup_telemetry
    from harness_telemetry.vocabulary import Blame, Outcome, Reason

__all__ = [
    "Agent", "Blame", "File", "HookCall", "JournalError", "McpServer", "Model", "Outcome", "Pending", "Prices",
    "Reason", "Result", "RunView", "Tool", "ToolContext", "ToolError", "Usage", "UsageError", "Variant", "find_runs",
    "score", "setup_telemetry", "tool",
]  # fmt: skip

_HOMES = {
    "harness.agent": ("Agent",),
    "harness.analysis.runs": ("find_runs",),
    "harness.hooks": ("HookCall",),
    "harness.attachments": ("File",),
    "harness.control.graders": ("RunView",),
    "harness.errors": ("ToolError", "UsageError"),
    "harness.evals.scores": ("score",),
    "harness.model.model": ("Model",),
    "harness.model.prices": ("Prices",),
    "harness.result": ("Pending", "Result"),
    "harness.state.usage": ("Usage",),
    "harness.tools.context": ("ToolContext",),
    "harness.tools.declare": ("Tool", "tool"),
    "harness.tools.mcp.server": ("McpServer",),
    "harness.variant": ("Variant",),
    "harness_telemetry.journal": ("JournalError",),
    "harness_telemetry.otlp.setup": ("setup_telemetry",),
    "harness_telemetry.vocabulary": ("Blame", "Outcome", "Reason"),
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
