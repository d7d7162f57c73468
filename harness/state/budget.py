"""What a run may still spend."""

from dataclasses import dataclass, field

from harness.state import State
from harness.state.usage import Usage
from harness.variant import Variant


@dataclass(slots=True)
class Budget:
    variant: Variant
    state: State
    lent: dict[int, Usage] = field(default_factory=dict)  # to agents that tools under way have called

    def is_exceeded(self, coming_tokens: int) -> bool:
        tokens, cost = self.variant.token_budget, self.variant.cost_budget
        spent = (self.state.usage, self.state.inherited, *self.lent.values())
        if tokens and sum(each.total_tokens for each in spent) + coming_tokens > tokens:
            return True
        return bool(cost and sum(each.cost or 0 for each in spent) >= cost)
