"""Is the agent doing its job, and at what price?"""

from dashboards.board import board
from dashboards.panels import COUNT, DOLLARS, HIGH, LOW, PER_MINUTE, SECONDS, SHARE, band, graph, number
from dashboards.promql import (
    CACHED_TOKENS,
    COST,
    IN_RANGE,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    RECENT,
    SUCCESS_MEANS,
    TASK_SECONDS,
    TASKS,
    ratio,
)
from dashboards.variables import LIVE_RUNS

_rate = IN_RANGE.success_rate()

_TOTALS = [
    number(
        "What share of tasks succeeded?",
        f"Successes among tasks that ended and were not cancelled, with the 95% Wilson interval. {SUCCESS_MEANS}",
        SHARE,
        {"success": _rate.value, LOW: _rate.low, HIGH: _rate.high},
    ).decimals(1),
    number(
        "How many tasks ended?",
        "The tasks behind the success rate. Prometheus extrapolates, so this can differ slightly from the journal.",
        COUNT,
        {"tasks": IN_RANGE.tasks()},
    ).decimals(0),
    number(
        "What was spent?",
        "On all model calls but a judge's. A model whose price is unknown adds nothing.",
        DOLLARS,
        {"cost": IN_RANGE.total(COST)},
    ),
]

_OUTCOMES = [
    band(
        "Is the success rate holding?",
        f"Over the window, with the 95% Wilson interval: the fewer tasks, the wider. {SUCCESS_MEANS}",
        "success",
        RECENT.success_rate(),
    )
    .min(0)
    .max(1),
    graph(
        "How many tasks end, and how?",
        f"Tasks a minute, by outcome. {SUCCESS_MEANS}",
        PER_MINUTE,
        {"{{outcome}}": RECENT.by("outcome").per_minute(TASKS)},
    ),
    graph(
        "Do answers pass their checks?",
        "Passes among all verdicts in the window. A task can have several. Empty if nothing is checked.",
        SHARE,
        {"{{source}}": RECENT.by("source").check_pass_rate()},
    )
    .max(1)
    .span(8),
    graph(
        "How are answers scored later?",
        "Passes among the scores of each name, from people or a judge, when they were given. Errors are left out.",
        SHARE,
        {"{{name}}": RECENT.by("name").score_pass_rate()},
    )
    .max(1)
    .span(8),
    graph(
        "How many runs are under way?",
        "Runs that began and have not ended, at each scrape. A line that climbs means that runs hang or queue.",
        COUNT,
        {"{{agent}}": f"sum by (agent) ({RECENT.series('harness_tasks_in_flight')})"},
    ).span(8),
]

_LATENCY = [
    graph(
        "How long does a task take?",
        "Over the window, failed tasks included. Estimated from buckets that double, up to 410 s.",
        SECONDS,
        {"median": RECENT.quantile(0.5, TASK_SECONDS), "p95": RECENT.quantile(0.95, TASK_SECONDS)},
        exemplars=True,
    ).span(8),
    graph(
        "Which model is slow?",
        "The 95th percentile of a model call over the window. Estimated from buckets that double, up to 82 s.",
        SECONDS,
        {
            "{{gen_ai_request_model}}": RECENT.by("gen_ai_request_model").quantile(
                0.95, "gen_ai_client_inference_duration_seconds"
            )
        },
        exemplars=True,
    ).span(8),
    graph(
        "Which tool is slow?",
        "The 95th percentile of a tool call over the window. Estimated from buckets that double, up to 82 s.",
        SECONDS,
        {"{{gen_ai_tool_name}}": RECENT.by("gen_ai_tool_name").quantile(0.95, "gen_ai_execute_tool_duration_seconds")},
        exemplars=True,
    ).span(8),
]

_SPENDING = [
    graph(
        "How many tokens are used?",
        "Tokens a minute, as providers report them. Input includes cached tokens, and output includes reasoning.",
        PER_MINUTE,
        {
            "input": RECENT.per_minute(INPUT_TOKENS),
            "cached": RECENT.per_minute(CACHED_TOKENS),
            "output": RECENT.per_minute(OUTPUT_TOKENS),
        },
    ).span(8),
    graph(
        "What does a task cost?",
        "Spending in the window, divided by the tasks that ended in it. A model whose price is unknown adds nothing.",
        DOLLARS,
        {"{{agent}}": ratio(RECENT.by("agent").total(COST), RECENT.by("agent").tasks())},
    ).span(8),
    graph(
        "How much input comes from the cache?",
        "The share of input tokens in the window that the provider read from its prompt cache. Empty if none.",
        SHARE,
        {"{{agent}}": RECENT.by("agent").cached_share()},
    )
    .max(1)
    .span(8),
]

_BY_AGENT = RECENT.by("agent")
_QUEUE = [
    graph(
        "How long do tasks wait for a worker?",
        "The mean over the window, for tasks that a worker took in it. Without the queue it is 0.",
        SECONDS,
        {
            "{{agent}}": f"{_BY_AGENT.total('harness_queue_wait_seconds_sum')} "
            f"/ clamp_min({_BY_AGENT.total('harness_queue_wait_seconds_count')}, 1)"
        },
    ),
    graph(
        "Are workers dying?",
        "Runs a minute that were taken from a worker that died or froze.",
        PER_MINUTE,
        {"{{agent}}": _BY_AGENT.per_minute("harness_takeovers_total")},
    ),
]

HEALTH = board(
    "Health",
    f"Success, volume, latency and spending. {SUCCESS_MEANS}",
    RECENT,
    LIVE_RUNS,
    {
        f"In the time range. {SUCCESS_MEANS}": _TOTALS,
        "Outcomes": _OUTCOMES,
        "Latency": _LATENCY,
        "Spending": _SPENDING,
        "Queue": _QUEUE,
    },
)
