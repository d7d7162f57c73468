"""Which variant of one agent is better, and is the difference more than noise?"""

from dataclasses import replace

from dashboards.board import board
from dashboards.intervals import Estimate, difference
from dashboards.panels import COUNT, DOLLARS, HIGH, LOW, SECONDS, SHARE, around_zero, band, grid, number
from dashboards.promql import SUCCESS_MEANS, TASK_SECONDS, Runs, ratio
from dashboards.variables import one, origin, several, window

# One agent at a time: pooled over agents, a variant would be judged by which agents happen to use it.
_AGENT = 'agent="$agent"'
_RECENT = Runs(agent=_AGENT).by("variant")
_IN_RANGE = replace(_RECENT, period="$__range")


def _lead(runs: Runs) -> Estimate:
    others = replace(runs, variant=f'{runs.variant}, variant!="$baseline"')
    baseline = replace(runs, variant='variant="$baseline"')
    return difference(others.success_rate(), baseline.success_rate())


def _columns(name: str, estimate: Estimate) -> dict[str, str]:
    headings = (name, f"{name}, {LOW}", f"{name}, {HIGH}")
    return dict(zip(headings, estimate, strict=True))


_SUCCESS = [
    number(
        "How many tasks did each variant get?",
        "The sample size over the time range.",
        COUNT,
        {"{{variant}}": f"round({_IN_RANGE.tasks()})"},
    ).span(24),
    grid(
        "Does any variant beat the baseline?",
        "Over the time range: success with its Wilson interval, and its difference from the baseline in percentage "
        f"points with Newcombe's. A difference whose interval includes 0 may be noise. {SUCCESS_MEANS}",
        SHARE,
        {
            **_columns("Success", _IN_RANGE.success_rate()),
            **_columns("Difference", _lead(_IN_RANGE)),
        },
    ),
    number(
        "How is each variant scored?",
        "Passes among the scores of each name, over the time range. For an interval, run harness compare --by-score.",
        SHARE,
        {"{{variant}} {{name}}": _IN_RANGE.by("name").score_pass_rate()},
    )
    .no_value("No scores")
    .span(24),
    band(
        "How often does $variant succeed?",
        f"Over the window, with the 95% Wilson interval. {SUCCESS_MEANS}",
        "success",
        _RECENT.success_rate(),
    )
    .min(0)
    .max(1)
    .span(24)
    .repeat("variant")
    .repeat_direction("h"),
    around_zero(
        band(
            "Is $variant ahead of $baseline?",
            "The difference in success over the window, in percentage points, with Newcombe's 95% interval. While "
            f"the band covers 0 it may be noise; by chance alone it leaves 0 about 5% of the time. {SUCCESS_MEANS}",
            "difference",
            _lead(_RECENT),
        )
    )
    .no_value("The baseline itself, or no tasks")
    .span(24)
    .repeat("variant")
    .repeat_direction("h"),
]

_PRICE = [
    number(
        "What does a success cost?",
        f"All spending, on failed tasks too, divided by the successes. Unknown prices add nothing. {SUCCESS_MEANS}",
        DOLLARS,
        {"{{variant}}": _IN_RANGE.cost_per_success()},
    ),
    number(
        "How much input comes from the cache?",
        "The share of input tokens read from the provider's prompt cache. Rewriting the history lowers it. "
        "Empty if the provider reported none.",
        SHARE,
        {"{{variant}}": _IN_RANGE.cached_share()},
    ),
    number(
        "How many tokens does a task use?",
        "Input and output of all model calls, divided by the tasks.",
        COUNT,
        {"{{variant}}": ratio(_IN_RANGE.tokens(), _IN_RANGE.tasks())},
    ),
    number(
        "How long does a task take?",
        "Failed tasks included. Estimated from buckets that double, so a small difference means nothing.",
        SECONDS,
        {
            "{{variant}} median": _IN_RANGE.quantile(0.5, TASK_SECONDS),
            "{{variant}} p95": _IN_RANGE.quantile(0.95, TASK_SECONDS),
        },
    ),
    number(
        "How many tokens does compression save?",
        "Tokens that summaries and trims took out of the context, divided by all tasks. Each is counted once.",
        COUNT,
        {
            f"{{{{variant}}}} {by}": ratio(
                _IN_RANGE.total("harness_context_tokens_saved_total", f'by="{by}"'), _IN_RANGE.tasks()
            )
            for by in ("compress", "trim")
        },
    ),
    number(
        "How many tokens does compression spend?",
        "Input and output of the requests for summaries, divided by all tasks. A variant that made none is left out.",
        COUNT,
        {"{{variant}}": ratio(_IN_RANGE.tokens('purpose="summarize"'), _IN_RANGE.tasks())},
    ),
]

VARIANTS = board(
    "Variants",
    f"The variants of one agent, side by side. {SUCCESS_MEANS}",
    _RECENT,
    [
        origin("live", "experiment"),
        one("agent", "agent"),
        several("variant", _AGENT),
        one("baseline", "variant", _AGENT),
        window(),
    ],
    {f"Success. {SUCCESS_MEANS}": _SUCCESS, "Price, over the time range. These have no intervals.": _PRICE},
)
