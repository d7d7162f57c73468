"""Why do runs fail, and what does the harness do about it?"""

from dashboards.board import board
from dashboards.panels import COUNT, PER_MINUTE, SHARE, graph, number
from dashboards.promql import IN_RANGE, RECENT
from dashboards.variables import LIVE_RUNS
from harness_telemetry.vocabulary import TOOL_FAULTS

_ENDINGS, _BLAMED = "harness_terminations_total", 'blame!="none"'
_TOOL_CALLS = "harness_tool_calls_total"
_FILL = "harness_context_fill_ratio"
_TOOL_AT_FAULT = f'status=~"{"|".join(TOOL_FAULTS)}"'

_CAUSES = [
    number(
        "Who is to blame?",
        "Runs in the time range that ended with a blame. Search Jaeger for harness.blame to see them.",
        COUNT,
        {"{{blame}}": f"{IN_RANGE.by('blame').total(_ENDINGS, _BLAMED)} > 0"},
    )
    .decimals(0)
    .no_value("Nobody")
    .span(24),
    graph(
        "When did it start?",
        "Runs a minute that ended with a blame. A fault that the run recovered from takes none.",
        PER_MINUTE,
        {"{{blame}}": RECENT.by("blame").per_minute(_ENDINGS, _BLAMED)},
        exemplars=True,
    ),
    graph(
        "What stopped these runs?",
        "The same runs, by the reason that they ended.",
        PER_MINUTE,
        {"{{reason}}": RECENT.by("reason").per_minute(_ENDINGS, _BLAMED)},
        exemplars=True,
    ),
    graph(
        "Which tool is failing?",
        "Calls a minute that raised, timed out or returned an invalid result. Refusals and bad arguments are left out.",
        PER_MINUTE,
        {"{{tool}}: {{status}}": RECENT.by("tool", "status").per_minute(_TOOL_CALLS, _TOOL_AT_FAULT)},
        exemplars=True,
    ),
    graph(
        "How do model calls fail?",
        "Failed calls a minute, whether or not a retry then worked.",
        PER_MINUTE,
        {"{{status}}": RECENT.by("status").per_minute("harness_model_calls_total", 'status!="ok"')},
        exemplars=True,
    ),
]

_RECOVERY = [
    graph(
        "What is being retried?",
        "Retries a minute, by what failed and how. They cost time even when the task succeeds.",
        PER_MINUTE,
        {"{{target}}: {{cause}}": RECENT.by("target", "cause").per_minute("harness_retries_total")},
        exemplars=True,
    ),
    graph(
        "What needed a fallback?",
        "Fallbacks a minute, by what failed and what took its place.",
        PER_MINUTE,
        {"{{target}} to {{remedy}}": RECENT.by("target", "remedy").per_minute("harness_fallbacks_total")},
        exemplars=True,
    ),
]

_CONTEXT = [
    graph(
        "How full is the context?",
        "The fill of the requests for a next action, over the window. Estimated from buckets.",
        SHARE,
        {"median": RECENT.quantile(0.5, _FILL), "p95": RECENT.quantile(0.95, _FILL)},
        exemplars=True,
    ).max(1),
    graph(
        "Does the context overflow?",
        "Requests a minute that did not fit: refused by the server (error), or cut by it silently (usage).",
        PER_MINUTE,
        {"{{noticed_by}}": RECENT.by("noticed_by").per_minute("harness_context_overflows_total")},
        exemplars=True,
    ),
    graph(
        "How is the context trimmed?",
        "Cuts a minute that need no model, by strategy.",
        PER_MINUTE,
        {"{{strategy}}": RECENT.by("strategy").per_minute("harness_context_trims_total")},
        exemplars=True,
    ),
    graph(
        "Do compressions work?",
        "Summaries a minute. After one that is failed or useless, a trim follows.",
        PER_MINUTE,
        {"{{status}}": RECENT.by("status").per_minute("harness_context_compressions_total")},
        exemplars=True,
    ),
]

FAILURES = board(
    "Failures",
    "Failures by blame, reason and tool, and the harness's remedies. An empty graph means that it did not happen.",
    RECENT,
    LIVE_RUNS,
    {"Causes": _CAUSES, "Recovery": _RECOVERY, "Context": _CONTEXT},
)
