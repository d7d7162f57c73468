"""What a reply cost. An unknown price is None, never zero."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType

from harness.errors import UsageError
from harness.model.reply import Reply

_CATALOGUE_NAMES = {"gemini": "google", "kimi": "moonshotai", "bedrock": "aws", "vertex": "google"}


@dataclass(frozen=True)
class Prices:
    """US dollars for a million tokens. Input read from or written to the cache costs as other input, unless given."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        if not all(each >= 0 for each in (self.input, self.output, self.cached or 0, self.cache_write or 0)):
            raise UsageError("A price cannot be negative.")

    def of(self, reply: Reply) -> float:
        read, written = _through_the_cache(reply)
        for_read, for_written = (self.input if each is None else each for each in (self.cached, self.cache_write))
        plain = reply.input_tokens - read - written
        return (plain * self.input + read * for_read + written * for_written + reply.output_tokens * self.output) / 1e6


def _through_the_cache(reply: Reply) -> tuple[int, int]:
    """How many of the input tokens were read from it, and how many written to it."""
    read = min(reply.cached_tokens, reply.input_tokens)
    return read, min(reply.cache_write_tokens, reply.input_tokens - read)


@cache
def catalogue() -> ModuleType:
    """The import takes about a second, so it waits until a hosted model needs it."""
    import genai_prices

    return genai_prices


def listed_cost(provider: str, model: str, reply: Reply) -> float | None:
    read, written = _through_the_cache(reply)
    usage = catalogue().Usage(
        input_tokens=reply.input_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=reply.output_tokens,
    )
    try:
        return float(
            catalogue().calc_price(usage, model, provider_id=_CATALOGUE_NAMES.get(provider, provider)).total_price
        )
    except LookupError:
        return None
