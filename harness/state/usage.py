"""What a run has spent."""

from dataclasses import dataclass

from harness_telemetry.events import Event, ModelCalled, ToolCalled


@dataclass(slots=True)
class Usage:
    """Tokens are as the provider reported them. `cost` is in US dollars, and None while no price is known."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    cost: float | None = None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def fold(self, event: Event) -> None:
        if isinstance(event, ToolCalled):
            self.tool_calls += 1
            self.add(event)
        elif isinstance(event, ModelCalled) and not event.is_judging:
            self.model_calls += 1
            self.add(event)

    def add(self, spent: "Usage | ModelCalled | ToolCalled") -> None:
        self.input_tokens += spent.input_tokens
        self.output_tokens += spent.output_tokens
        self.cached_tokens += spent.cached_tokens
        if spent.cost is not None:
            self.cost = (self.cost or 0) + spent.cost
