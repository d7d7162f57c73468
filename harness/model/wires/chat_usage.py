"""Reads a chat completion's tokens and cost, in each provider's spelling."""

from typing import Any

from harness.model.reply import Reply

_CACHE_READS = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
_CACHE_WRITES = ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")


def update_usage(usage: dict[str, Any], piece: dict[str, Any]) -> None:
    """Figures are running totals, and a chunk may bring only some of them."""
    for name, value in piece.items():
        if isinstance(value, dict) and isinstance(usage.get(name), dict):
            update_usage(usage[name], value)
        elif value or usage.get(name) is None:
            usage[name] = value


def read_usage(reply: Reply, usage: dict[str, Any]) -> None:
    places = [each for each in (usage.get("prompt_tokens_details"), usage) if isinstance(each, dict)]
    reply.input_tokens = _count(usage, "prompt_tokens")
    # Gemini counts thinking in the total alone, and bills it as output.
    beyond_input = _count(usage, "total_tokens") - reply.input_tokens if reply.input_tokens else 0
    reply.output_tokens = max(_count(usage, "completion_tokens"), beyond_input)
    reads = _counts(places, _CACHE_READS)
    reply.cached_tokens, reply.cache_reported = max(reads, default=0), bool(reads)
    reply.cache_write_tokens = max(_counts(places, _CACHE_WRITES), default=0)
    reply.reasoning_tokens = _count(usage.get("completion_tokens_details"), "reasoning_tokens")
    reply.cost = _cost(usage)


def _cost(usage: dict[str, Any]) -> float | None:
    """With the user's own provider key, OpenRouter's `cost` is its fee alone. Otherwise it includes the upstream's."""
    cost, upstream = _figure(usage, "cost"), _figure(usage.get("cost_details"), "upstream_inference_cost")
    if usage.get("is_byok") or (upstream and not cost and usage.get("is_byok") is None):
        return None if upstream is None else upstream + (cost or 0)
    return cost


def _counts(places: list[dict[str, Any]], names: tuple[str, ...]) -> list[int]:
    figures = [_figure(place, name) for place in places for name in names if name in place]
    return [int(each) for each in figures if each is not None]


def _count(figures: Any, name: str) -> int:
    return int(_figure(figures, name) or 0)


def _figure(figures: Any, name: str) -> float | None:
    value = figures.get(name) if isinstance(figures, dict) else None
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**40 else None
