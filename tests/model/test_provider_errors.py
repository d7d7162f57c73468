"""What each provider says when it refuses, and what the harness makes of it."""

import json
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest

from support.provider import HANG_UP, Raw, delta, refusal, stream
from support.watched import watch

BILLING = "You exceeded your current quota, please check your plan and billing details."
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def error(status, message, headers=None, **fields):
    return Raw(json.dumps({"error": {"message": message, **fields}}), status, headers or {})


def flat(status, message, **fields):
    return Raw(json.dumps({"object": "error", "message": message, **fields}), status)


def gemini(status, message, *details):
    return Raw(json.dumps([{"error": {"code": status, "message": message, "details": details}}]), status)


def gemini_quota(period, delay="0s"):
    return gemini(429, BILLING, {"violations": [{"quotaId": f"RequestsPer{period}PerProject"}]}, {"retryDelay": delay})


def relayed(status, raw):
    return error(status, "Provider returned error", code=status, metadata={"raw": raw})


def table(rows):
    """The first word of a row's name is its provider."""
    cases = [pytest.param(name.split()[0], *row, id=name.replace(" ", "-")) for name, row in rows.items()]
    return pytest.mark.parametrize(("profile", "reply", "status"), cases)


IN_FLIGHT = {"limit_source": "openrouter_in_flight_budget"}
TRANSIENT = {
    "deepseek 429": (error(429, "Too many requests"), "rate_limit"),
    "deepseek 500": (error(500, "Internal error"), "server"),
    "deepseek 503": (error(503, "Server overloaded"), "server"),
    "openai rate": (error(429, "Rate limit reached", code="rate_limit_exceeded"), "rate_limit"),
    "openai slow down": (error(429, "Slow down", code="slow_down", type="rate_limit_error"), "rate_limit"),
    "openai overloaded": (error(503, "Overloaded", code="server_is_overloaded"), "server"),
    "local busy": (error(503, "server busy, please try again.  maximum pending requests exceeded"), "server"),
    "local loading": (error(503, "Loading model", code=503, type="unavailable_error"), "server"),
    "local proxy page": (Raw("<html><h1>502 Bad Gateway</h1></html>", 502), "server"),
    "openrouter 408": (error(408, "Timed out", code=408), "timeout"),
    "openrouter 502": (relayed(502, "upstream is down"), "server"),
    "openrouter in flight": (error(402, "Wait", {"retry-after": "0"}, code=402, metadata=IN_FLIGHT), "rate_limit"),
    "dashscope row24": (error(429, f"{BILLING} See error-code#token-limit", code="insufficient_quota"), "rate_limit"),
    "dashscope rate": (error(429, "Requests throttled", code="Throttling.RateQuota"), "rate_limit"),
    "dashscope allocation": (error(429, "Allocated quota exceeded", code="insufficient_quota"), "rate_limit"),
    "kimi overloaded": (error(429, "The engine is overloaded", type="engine_overloaded_error"), "rate_limit"),
    "kimi rate": (error(429, "try again after 0 seconds", type="rate_limit_reached_error"), "rate_limit"),
    "gemini minute": (gemini_quota("Minute"), "rate_limit"),
    "gemini 503": (gemini(503, "The model is overloaded."), "server"),
    "anthropic 529": (error(529, "Overloaded", type="overloaded_error"), "server"),
    "anthropic rate": (error(429, "Too many input tokens per minute", type="rate_limit_error"), "rate_limit"),
    "groq 498": (error(498, "No flex capacity", code="capacity_exceeded"), "server"),
    "groq rate": (error(429, "Rate limit reached. Please try again in 0.01s. Upgrade at /billing"), "rate_limit"),
    "azure 429": (error(429, "Token rate limit exceeded", {"retry-after-ms": "1"}, code="429"), "rate_limit"),
}
UNPAID = {
    "deepseek 402": (error(402, "Insufficient Balance", code="invalid_request_error"), "quota"),
    "openai row24": (error(429, BILLING, code="insufficient_quota", type="insufficient_quota"), "quota"),
    "openai credit": (error(429, "No credit", code="credit_balance_exhausted"), "quota"),
    "openai organisation spend": (error(429, "Limit", code="organization_spend_limit_exceeded"), "quota"),
    "openai project spend": (error(429, "Limit", code="project_spend_limit_exceeded"), "quota"),
    "openai usage": (error(429, "Limit", code="organization_usage_limit_exceeded"), "quota"),
    "openrouter credits": (error(402, "Insufficient credits", code=402), "quota"),
    "openrouter in flight no header": (error(402, "Wait", code=402, metadata=IN_FLIGHT), "quota"),
    "dashscope arrears": (error(400, "Access denied", code="Arrearage", type="Arrearage"), "quota"),
    "kimi balance": (error(429, "Account suspended", type="exceeded_current_quota_error"), "quota"),
    "gemini day": (gemini_quota("Day"), "quota"),
    "anthropic billing": (error(402, "No credit", type="billing_error"), "quota"),
    "anthropic spend": (error(429, "Limit", type="enforced_spend_limit_reached"), "quota"),
    "mistral 402": (flat(402, "Payment required"), "quota"),
    "azure gateway": (Raw('{"statusCode": 403, "message": "Token quota is exceeded."}', 403), "quota"),
    "openai key": (error(401, "Incorrect API key provided", code="invalid_api_key"), "auth"),
    "local model": (error(404, "model 'scripted' not found", type="not_found_error"), "not_found"),
}
MALFORMED = {
    "deepseek unanswered": (error(400, "insufficient tool messages following tool_calls message"), "bad_request"),
    "deepseek 422": (error(422, "Invalid parameter"), "bad_request"),
    "openai empty array": (error(400, "Invalid 'messages[1].tool_calls'", code="empty_array"), "bad_request"),
    "local template": (flat(400, "System message must be at the beginning.", code=400), "bad_request"),
    "mistral id": (flat(400, "Tool call id must have a length of 9.", code="3280"), "bad_request"),
    "gemini signature": (gemini(400, "Function call is missing a thought_signature"), "bad_request"),
}
FILTERED = {
    "azure prompt": (error(400, "The prompt was filtered", type=None, code="content_filter"), "content_filter"),
    "kimi moderation": (error(400, "The request was rejected", type="content_filter"), "content_filter"),
}
OVERFLOWS = {
    "deepseek": error(400, "This model's maximum context length is 131072 tokens.", code="invalid_request_error"),
    "openai": error(400, "Input tokens exceed the configured limit of 272000 tokens.", code="context_length_exceeded"),
    "local vllm": flat(400, "This model's maximum context length is 4096 tokens. However, your prompt", code=400),
    "local llama": error(400, "the request exceeds the available context size", type="exceed_context_size_error"),
    "local llama 500": error(500, "the request exceeds the available context size", code=500, n_ctx=4096),
    "local ollama prompt": error(400, "the prompt is longer than the context length currently available"),
    "local ollama input": Raw('{"error": "the input length exceeds the context length"}', 400),
    "openrouter own": error(400, "This endpoint's maximum context length is 8192 tokens.", code=400),
    "openrouter relayed": relayed(502, "This model's maximum context length is 8192 tokens."),
    "dashscope": error(400, "Range of input length should be [1, 30720]", code="InvalidParameter"),
    "kimi input": error(400, "Input token length too long", type="invalid_request_error"),
    "kimi limit": error(400, "Your request exceeded model token limit : 8192", type="invalid_request_error"),
    "kimi size": error(400, "total message size 3000000 exceeds limit 2097152"),
    "gemini": gemini(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192)"),
    "anthropic prompt": error(400, "prompt is too long: 206476 tokens > 200000 maximum"),
    "anthropic sum": error(400, "input length and `max_tokens` exceed context limit"),
    "mistral": flat(400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
    "groq length": error(400, "Please reduce the length of the messages or completion"),
    "groq 413": error(413, "Request too large for model on tokens per minute (TPM)", code="rate_limit_exceeded"),
}


@table(TRANSIENT)
async def test_a_passing_error_is_retried(serve, agent_on, profile, reply, status):
    run = await watch(agent_on(serve(reply, "done"), model={"provider": profile, "api_key": "k"}))
    assert run.statuses("chat") == [status, "ok"]
    assert [(retry.target, retry.cause) for retry in run.of("retry")] == [("model", status)]
    assert (run.result.output, run.ending) == ("done", ("success", "answered", "none"))


@table(UNPAID)
async def test_an_account_or_address_fault_stops_at_once_and_blames_the_system(serve, agent_on, profile, reply, status):
    run = await watch(agent_on(serve(reply, "done"), model={"provider": profile, "api_key": "k"}))
    assert run.statuses("chat") == [status]
    assert run.ending == ("failure", "model_error", "system")


@table(MALFORMED)
async def test_a_request_refused_as_malformed_blames_the_harness(serve, agent_on, profile, reply, status):
    run = await watch(agent_on(serve(reply, "done"), model={"provider": profile, "api_key": "k"}))
    assert run.statuses("chat") == [status]
    assert run.ending == ("failure", "model_error", "harness")


@table(FILTERED)
async def test_a_filtered_prompt_is_not_sent_again(serve, agent_on, profile, reply, status):
    run = await watch(agent_on(serve(reply, "done"), model={"provider": profile, "api_key": "k"}))
    assert run.statuses("chat") == [status]
    assert run.ending[:2] == ("failure", "model_error")
    assert run.result.blame != "harness"


@table({name: (reply, "overflow") for name, reply in OVERFLOWS.items()})
async def test_an_overflow_with_nothing_to_cut_is_not_sent_again(serve, agent_on, profile, reply, status):
    run = await watch(agent_on(serve(reply, "done"), model={"provider": profile, "api_key": "k"}))
    assert run.statuses("chat") == [status]
    assert run.ending[:2] == ("failure", "context_exhausted")


async def test_the_models_own_words_in_an_error_do_not_classify_it(serve, agent_on):
    failed = error(400, "Failed to call a function.", code="tool_use_failed", failed_generation="prompt is too long")
    run = await watch(agent_on(serve(failed), model={"provider": "groq", "api_key": "k"}))
    assert "overflow" not in run.statuses("chat")
    assert run.ending == ("failure", "model_error", "model")


@both_ways
async def test_row23_one_attempt_is_one_request(serve, agent_on, observed, streamed):
    provider = serve(refusal(429, "Slow down"))
    run = await watch(agent_on(provider, model={"stream": streamed}, policy={"model_retries": 2}))
    assert len(provider.requests) == len(observed.spans("chat")) == observed.total("harness_model_calls_total") == 3
    assert len(observed.spans("retry")) == observed.total("harness_retries_total") == 2
    assert run.ending == ("failure", "model_error", "system")


@both_ways
async def test_row21_an_error_under_200_keeps_the_providers_words(serve, agent_on, streamed):
    body = {"error": {"code": 402, "message": "Your credits are spent"}}
    reply = stream(delta(content="Hal"), body) if streamed else Raw(json.dumps(body))
    run = await watch(agent_on(serve(reply), model={"stream": streamed}))
    assert run.statuses("chat") == ["quota"]
    assert "Your credits are spent" in run.result.cause


@pytest.mark.parametrize(
    "body",
    ["", "\n\n", "null", "[]", '{"choices": null}', '{"choices": []}', '{"choices": [{"mess', '{"error": "it broke"}'],
)
async def test_row21_a_200_without_a_reply_is_retried(serve, agent_on, body):
    run = await watch(agent_on(serve(Raw(body), "done")))
    assert (run.result.output, len(run.of("retry"))) == ("done", 1)


async def test_a_web_page_in_place_of_the_api_fails_with_a_sentence(serve, agent_on):
    run = await watch(agent_on(serve(Raw("<!doctype html><p>Welcome", headers={"content-type": "text/html"}))))
    assert run.ending == ("failure", "model_error", "system")
    assert "\n" not in run.result.cause


async def test_a_dropped_connection_is_retried(serve, agent_on):
    run = await watch(agent_on(serve(HANG_UP, "done")))
    assert run.statuses("chat") == ["connection", "ok"]


async def test_a_closed_port_is_named(agent_on):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        run = await watch(agent_on(SimpleNamespace(url=f"http://{address}/v1")))
    assert run.ending == ("failure", "model_error", "system")
    assert address in run.result.cause


async def test_a_key_echoed_by_the_provider_stays_out_of_the_cause(serve, agent_on):
    key = "plain-looking-key-4711"
    provider = serve(refusal(401, f"Incorrect API key provided: {key}"))
    run = await watch(agent_on(provider, model={"api_key": key}))
    assert provider.headers[0]["authorization"] == f"Bearer {key}"
    assert key not in repr(run)


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(refusal(429, "Wait", headers={"Retry-After": "0.08"}), id="seconds"),
        pytest.param(refusal(503, "Wait", headers={"Retry-After": "0.08"}), id="on-503"),
        pytest.param(refusal(429, "Wait", headers={"retry-after-ms": "80", "Retry-After": "9"}), id="milliseconds"),
        pytest.param(refusal(429, "please try again after 0.08 seconds"), id="kimi-text"),
        pytest.param(refusal(429, "Please try again in 0.08s."), id="groq-text"),
        pytest.param(refusal(429, "Please try again in 80ms."), id="text-in-milliseconds"),
        pytest.param(gemini_quota("Minute", "0.08s"), id="gemini-detail"),
    ],
)
async def test_the_wait_that_a_provider_asks_for_is_kept(serve, agent_on, reply):
    (retry,) = (await watch(agent_on(serve(reply, "done")))).of("retry")
    assert 0.08 <= retry.wait_seconds < 1
    assert retry.seconds >= 0.079


async def test_retry_after_may_be_a_date(serve, agent_on):
    def until_soon(_):
        soon = format_datetime(datetime.now(UTC) + timedelta(seconds=1.5), usegmt=True)
        return refusal(429, "Wait", headers={"Retry-After": soon})

    (retry,) = (await watch(agent_on(serve(until_soon, "done")))).of("retry")
    assert 0.1 < retry.wait_seconds < 2.5


@pytest.mark.parametrize("value", ["soon", "", "-5", "nan", "Thu, 01 Jan 1970 00:00:00 GMT"])
async def test_a_senseless_retry_after_falls_back_to_the_back_off(serve, agent_on, value):
    run = await watch(agent_on(serve(refusal(429, "Wait", headers={"Retry-After": value}), "done")))
    assert run.result.output == "done"
    assert 0 <= run.of("retry")[0].wait_seconds < 0.01


async def test_a_wait_past_the_deadline_is_not_begun(serve, agent_on):
    run = await watch(agent_on(serve(refusal(429, "Wait", headers={"Retry-After": "86400"}), "done")))
    assert (run.statuses("chat"), run.of("retry")) == (["rate_limit"], [])
    assert run.ending == ("failure", "model_error", "system")


async def test_the_back_off_grows_and_has_jitter(serve, agent_on):
    agent = agent_on(serve(refusal(500, "Broken")))
    first, second = [[retry.wait_seconds for retry in (await watch(agent)).of("retry")] for _ in range(2)]
    assert len(first) == 4
    assert first[-1] > first[0]
    assert first != second
