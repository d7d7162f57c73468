"""The queries that panels are made of."""

from dataclasses import dataclass, replace
from typing import Self

from dashboards.intervals import Estimate, wilson

TASKS = "harness_tasks_total"
CHECKS = "harness_checks_total"
SCORES = "harness_scores_total"
COST = "harness_cost_usd_total"
TASK_SECONDS = "gen_ai_invoke_agent_duration_seconds"
INPUT_TOKENS = "gen_ai_client_inference_usage_input_tokens_total"
OUTPUT_TOKENS = "gen_ai_client_inference_usage_output_tokens_total"
CACHED_TOKENS = "gen_ai_client_inference_usage_cache_read_input_tokens_total"

SUCCESS_MEANS = "Without a check, success only means that the model answered."


@dataclass(frozen=True)
class Runs:
    """Which runs a query counts, over what period, and the labels that it keeps apart."""

    agent: str = 'agent=~"$agent"'
    variant: str = 'variant=~"$variant"'
    period: str = "$window"
    labels: tuple[str, ...] = ()

    def by(self, *labels: str) -> Self:
        return replace(self, labels=(*self.labels, *labels))

    def series(self, metric: str, *matchers: str) -> str:
        return metric + "{" + ", ".join([self.agent, self.variant, 'origin=~"$origin"', *matchers]) + "}"

    def total(self, metric: str, *matchers: str) -> str:
        return self._sum(f"increase({self.series(metric, *matchers)}[{self.period}])")

    def per_minute(self, metric: str, *matchers: str) -> str:
        """Unsmoothed, so that the start of a fault shows. Labels at 0 all along are left out of the legend."""
        now = self._sum(f"rate({self.series(metric, *matchers)}[$__rate_interval])")
        ever = self._sum(f"increase({self.series(metric, *matchers)}[$__range] @ end())")
        return f"60 * {now} and {ever} > 0"

    def quantile(self, share: float, histogram: str) -> str:
        # An idle histogram gives NaN, which the comparison drops.
        return f"histogram_quantile({share}, {self.by('le').total(f'{histogram}_bucket')}) >= 0"

    def tasks(self) -> str:
        return self.total(TASKS, 'outcome=~"success|partial|failure"')

    def successes(self) -> str:
        return self.total(TASKS, 'outcome="success"')

    def success_rate(self) -> Estimate:
        return wilson(self.successes(), self.tasks())

    def check_pass_rate(self) -> str:
        """Without scores, which have names, and without errors, which are no verdicts."""
        return self._pass_rate(CHECKS, 'source!="score"')

    def score_pass_rate(self) -> str:
        return self._pass_rate(SCORES)

    def _pass_rate(self, metric: str, *matchers: str) -> str:
        passes = self.total(metric, *matchers, 'status="pass"')
        return ratio(passes, self.total(metric, *matchers, 'status=~"pass|fail"'))

    def cost_per_success(self) -> str:
        return ratio(self.total(COST), self.successes())

    def cached_share(self) -> str:
        """The counter is 0 too where no provider reports the figure, so 0 is not shown."""
        return ratio(f"({self.total(CACHED_TOKENS)} > 0)", self.total(INPUT_TOKENS))

    def tokens(self, *matchers: str) -> str:
        return f"({self.total(INPUT_TOKENS, *matchers)} + {self.total(OUTPUT_TOKENS, *matchers)})"

    def _sum(self, expression: str) -> str:
        return f"sum by ({', '.join(self.labels)}) ({expression})" if self.labels else f"sum({expression})"


def ratio(part: str, whole: str) -> str:
    return f"{part} / ({whole} > 0)"


RECENT = Runs()
IN_RANGE = Runs(period="$__range")
