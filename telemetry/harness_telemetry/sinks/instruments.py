"""Every metric: its name, type, further labels and meaning, and the label values known in advance."""

from itertools import product

from harness_telemetry.events import EVENTS
from harness_telemetry.sinks.totals import Instrument
from harness_telemetry.vocabulary import TOOL_FAULTS, TRANSIENT, UNKNOWN_TOOL, Blame, Outcome, Reason

TASKS = "harness_tasks_total"
RESUMES = "harness_resumes_total"
IN_FLIGHT = "harness_tasks_in_flight"
VARIANT_SEEN = "harness_variant_last_start_seconds"
UNAIDED = "harness_answers_without_tools_total"
REPAIRS = "harness_argument_repairs_total"
SCORES = "harness_scores_total"
COST = "harness_cost_usd_total"
SAVED = "harness_context_tokens_saved_total"
TAKEOVERS = "harness_takeovers_total"
QUEUE_SECONDS = "harness_queue_wait_seconds"
FILL = "harness_context_fill_ratio"
ESTIMATE_ERROR = "harness_token_estimate_error_ratio"
LOST = "harness_telemetry_lost_total"
TASK_SECONDS = "gen_ai_invoke_agent_duration_seconds"
TASK_MODEL_CALLS = "gen_ai_invoke_agent_inference_calls"
TASK_TOOL_CALLS = "gen_ai_invoke_agent_tool_calls"
TOOL_SECONDS = "gen_ai_execute_tool_duration_seconds"
MODEL_SECONDS = "gen_ai_client_inference_duration_seconds"
FIRST_CHUNK_SECONDS = "gen_ai_client_inference_time_to_first_chunk_seconds"
TOKENS = {
    "input_tokens": "gen_ai_client_inference_usage_input_tokens_total",
    "output_tokens": "gen_ai_client_inference_usage_output_tokens_total",
    "cached_tokens": "gen_ai_client_inference_usage_cache_read_input_tokens_total",
    "cache_write_tokens": "gen_ai_client_inference_usage_cache_write_input_tokens_total",
    "reasoning_tokens": "gen_ai_client_inference_usage_reasoning_output_tokens_total",
}

_INFERENCE = ("gen_ai_operation_name", "gen_ai_provider_name", "gen_ai_request_model")
_SECONDS = tuple(0.01 * 2**n for n in range(14))
_CALLS = tuple(2.0**n for n in range(8))

INSTRUMENTS = {
    instrument.name: instrument
    for instrument in (
        *(
            Instrument(e.COUNTER, "counter", f"Events of kind {e.KIND}.", e.LABELS)
            for e in EVENTS.values()
            if e.COUNTER
        ),
        Instrument(TASKS, "counter", "Runs, each counted once, at its first final ending.", ("outcome",)),
        Instrument(RESUMES, "counter", "Resumed segments of runs.", ("outcome",)),
        Instrument(IN_FLIGHT, "gauge", "Runs under way."),
        Instrument(VARIANT_SEEN, "gauge", "When a run with this fingerprint last began.", ("fingerprint",)),
        Instrument(UNAIDED, "counter", "Runs that answered without calling any tool."),
        Instrument(REPAIRS, "counter", "Tool arguments that were repaired before use."),
        Instrument(SCORES, "counter", "Verdicts that came after a run, by name.", ("name", "status")),
        Instrument(COST, "counter", "US dollars spent on models whose price is known.", ("purpose",)),
        Instrument(SAVED, "counter", "Tokens that reductions took out of the context.", ("by",)),
        Instrument(TAKEOVERS, "counter", "Queued runs taken from a worker that died or froze."),
        Instrument(QUEUE_SECONDS, "histogram", "Time in the queue.", (), tuple(0.05 * 4**n for n in range(9))),
        Instrument(LOST, "counter", "Records that a sink dropped.", ("sink",)),
        Instrument(FILL, "histogram", "How full each request was.", (), (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 1)),
        Instrument(
            ESTIMATE_ERROR, "histogram", "Size of the token estimate's error.", (), (0.01, 0.02, 0.05, 0.1, 0.25)
        ),
        Instrument(TASK_SECONDS, "histogram", "Duration of a run.", (), tuple(0.1 * 2**n for n in range(13))),
        Instrument(TASK_MODEL_CALLS, "histogram", "Model calls in a run.", (), _CALLS),
        Instrument(TASK_TOOL_CALLS, "histogram", "Tool calls in a run.", (), _CALLS),
        Instrument(TOOL_SECONDS, "histogram", "Duration of a tool call.", ("gen_ai_tool_name",), _SECONDS),
        Instrument(MODEL_SECONDS, "histogram", "Duration of a model call.", (*_INFERENCE, "error_type"), _SECONDS),
        Instrument(FIRST_CHUNK_SECONDS, "histogram", "Wait for a stream's first token.", _INFERENCE, _SECONDS),
        *(
            Instrument(name, "counter", f"Reported {field.replace('_', ' ')}.", (*_INFERENCE, "purpose"))
            for field, name in TOKENS.items()
        ),
    )
}

CHECK_STATUSES = ("pass", "fail", "error")
TOOL_STATUSES = ("ok", "refused", "invalid_arguments", *TOOL_FAULTS)
_BLAMELESS = (Reason.CANCELLED, Reason.APPROVAL, Reason.CHECK_ERROR, Reason.GUARD, Reason.GUARD_ERROR, Reason.HOOK)
_BLAMES = [blame for blame in Blame if blame != Blame.NONE]

# These start at 0, because Prometheus cannot see the increase of a series that is born above it.
KNOWN_SERIES: dict[str, list[tuple[str, ...]]] = {
    TASKS: [(outcome.value,) for outcome in Outcome if outcome != Outcome.PAUSED],
    RESUMES: [(outcome.value,) for outcome in Outcome],
    SAVED: [("trim",), ("compress",)],
    LOST: [("spans",), ("journal",), ("logs",), ("metrics",)],
    "harness_model_calls_total": list(product(["act"], ("ok", "quota", "auth", "overflow", *TRANSIENT))),
    "harness_retries_total": [*product(["model"], TRANSIENT), *product(["tool"], TOOL_FAULTS)],
    "harness_terminations_total": [
        *((reason.value, "none") for reason in (Reason.ANSWERED, *_BLAMELESS)),
        *((reason.value, blame.value) for reason, blame in product(Reason, _BLAMES) if reason not in _BLAMELESS),
    ],
    "harness_tool_calls_total": [(UNKNOWN_TOOL, "unknown_tool")],
    "harness_warnings_total": [("stuck",), ("context",), ("tools",)],
    "harness_context_trims_total": [(each,) for each in ("cap", "mask", "window", "truncate", "overflow")],
    "harness_context_compressions_total": [("ok",), ("failed",), ("useless",)],
    "harness_context_overflows_total": [("error",), ("usage",)],
    "harness_context_injections_total": [()],
    "harness_reflections_total": list(product(("periodic", "failed_steps", "stuck"), ("ok", "failed"))),
    "harness_reply_repairs_total": [("runaway",), ("text_calls",), ("wrong_tool",)],
    "harness_second_looks_total": list(
        product(("failed_call", "no_call", "written_call", "example", "unfinished"), ("asked",))
    ),
    "harness_fallbacks_total": [("tool", "tool"), ("tool", "instruction"), ("model", "model")],
    "harness_checks_total": list(product(("check", "output_type", "require_tool", "grade", "score"), CHECK_STATUSES)),
    **{
        name: [()]
        for name in (IN_FLIGHT, UNAIDED, REPAIRS, TASK_SECONDS, TAKEOVERS, QUEUE_SECONDS, "harness_steps_total")
    },
    "harness_tasks_started_total": [()],
    "harness_rollbacks_total": [()],
}
