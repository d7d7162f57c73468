"""A variant with each of its mechanisms switched off in turn."""

from collections.abc import Callable
from typing import Any

from harness.variant import Variant

_OFF: dict[str, tuple[Callable[[Variant], object], dict[str, Any]]] = {
    "formatter": (lambda each: each.format_results, {"format_results": False}),
    "cap": (lambda each: each.result_cap != "none", {"result_cap": "none"}),
    "excerpts": (lambda each: each.result_cap == "fitted", {"result_cap": "scaled"}),
    "reader": (lambda each: each.read_on_demand, {"read_on_demand": False}),
    "window": (lambda each: each.keep_turns, {"keep_turns": None}),
    "recall": (lambda each: each.keep_turns and each.recall_turns, {"recall_turns": 0}),
    "mask": (lambda each: each.reduce_at and each.mask, {"mask": False}),
    "summary": (lambda each: each.reduce_at and each.summarize, {"summarize": False}),
    "truncation": (lambda each: each.truncate_at, {"truncate_at": None}),
    "overflow-recovery": (lambda each: each.on_overflow != "fail", {"on_overflow": "fail"}),
    "guide": (lambda each: each.tool_guide != "none", {"tool_guide": "none"}),
    "reminders": (lambda each: each.remind != "never", {"remind": "never"}),
    "tool-retries": (lambda each: each.tool_retries, {"tool_retries": 0}),
    "model-retries": (lambda each: each.model_retries, {"model_retries": 0}),
    "reflection": (lambda each: each.reflect != "never", {"reflect": "never"}),
    "stuck-detection": (lambda each: each.stuck != "never", {"stuck": "never"}),
    "runaway-stop": (lambda each: each.stop_runaways, {"stop_runaways": False}),
    "text-calls": (lambda each: each.read_text_calls, {"read_text_calls": False}),
    "second-look": (lambda each: each.second_look, {"second_look": False}),
    "copy-check": (lambda each: each.reduce_at and each.summarize and each.refuse_copies, {"refuse_copies": False}),
}


def ablations(variant: Variant) -> list[Variant]:
    return [
        variant.replace(name=f"{variant.name[:75]}-no-{name}", **changes)
        for name, (is_on, changes) in _OFF.items()
        if is_on(variant)
    ]
