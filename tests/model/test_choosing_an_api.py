"""Which API a model is asked through, at which address, and with the vendors' own clients."""

import base64
import binascii
import json
import struct

import anthropic
import openai
import pytest

from harness import Agent, Model, UsageError, tool
from support.provider import Raw, refusal
from support.telemetry import lookup
from support.watched import watch

REFUSAL = "Function tools with reasoning_effort are not supported. To use function tools, use /v1/responses."
MESSAGE = {"type": "message", "content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"}


@pytest.mark.parametrize(
    ("model", "tools", "api"),
    [
        ({"name": "gpt-5.6-terra", "provider": "openai"}, [lookup], "responses"),
        ({"name": "gpt-5.4", "provider": "openai", "reasoning_effort": "low"}, [lookup], "responses"),
        ({"name": "gpt-5.4", "provider": "openai"}, [lookup], "chat"),
        ({"name": "gpt-5.6", "provider": "openai"}, [], "chat"),
        ({"name": "gpt-5.6", "provider": "openai", "extra_body": {"reasoning_effort": "none"}}, [lookup], "chat"),
        ({"name": "gpt-5.6"}, [lookup], "chat"),  # at a gateway
        ({"name": "claude-sonnet-4-5", "provider": "anthropic"}, [lookup], "chat"),
    ],
)
async def test_only_a_request_that_would_be_refused_leaves_chat_completions(serve_any, agent_on, model, tools, api):
    provider = serve_any("Hello.")
    await agent_on(provider, model, tools=tools).run("Hi.")
    assert [each.api for each in provider.requests] == [api]


async def test_a_refusal_that_names_the_responses_api_moves_the_model_there(serve_any, agent_on):
    provider = serve_any(refusal(400, REFUSAL), "Hello.")
    agent = agent_on(provider, tools=[lookup])
    assert [(await agent.run("Hi.")).output for _ in "12"] == ["Hello."] * 2
    assert [each.api for each in provider.requests] == ["chat", "responses", "responses"]


@pytest.mark.parametrize(
    ("ending", "api", "path"),
    [
        ("/v1/messages", None, "/v1/messages"),
        ("/v1/responses/", None, "/v1/responses"),
        ("/anthropic", "messages", "/anthropic/v1/messages"),
        ("/v1?region=eu", "Responses", "/v1/responses?region=eu"),
    ],
)
async def test_the_address_may_be_given_as_any_sdk_takes_it(serve_any, ending, api, path):
    provider = serve_any("Hello.")
    await Agent(Model("m", base_url=provider.url.removesuffix("/v1") + ending, api=api, api_key="k" * 9)).run("Hi.")
    headers, is_messages = provider.headers[0], "messages" in path
    assert (provider.requests[0].body.path, headers["x-api-key"]) == (path, "k" * 9 if is_messages else None)
    assert ("anthropic-version" in headers) == is_messages


def test_a_wrong_api_or_client_is_named():
    with pytest.raises(UsageError, match="responses"):
        Model("m", base_url="http://localhost", api="response")
    with pytest.raises(UsageError, match="does not speak the messages API"):
        Model("m", client=openai.AsyncOpenAI(api_key="k"), api="messages")
    with pytest.raises(UsageError, match="async"):
        Model("m", client=openai.OpenAI(api_key="k"))


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "/openai/deployments/mine/chat/completions"), ("responses", "/openai/responses")]
)
async def test_azures_client_reaches_its_deployment(serve_any, api, path):
    provider = serve_any("Hello.")
    client = openai.AsyncAzureOpenAI(
        azure_endpoint=provider.url.removesuffix("/v1"), api_key="azure-key", api_version="1"
    )
    assert (await Agent(Model("mine", client=client, api=api)).run("Hi.")).output == "Hello."
    assert (provider.requests[0].body.path, provider.headers[0]["api-key"]) == (f"{path}?api-version=1", "azure-key")


@pytest.mark.parametrize("stream", [False, True])
async def test_anthropics_client_speaks_messages(serve_any, stream):
    provider = serve_any(refusal(529, "Overloaded"), "Hello.")
    client = anthropic.AsyncAnthropic(base_url=provider.url.removesuffix("/v1"), api_key="claude-key")
    run = await watch(Agent(Model("claude-sonnet-4-5", client=client, stream=stream)))
    assert (run.result.output, run.statuses("chat")) == ("Hello.", ["server", "ok"])
    assert "claude-key" in str(provider.headers[0])


def amazon_frame(event):
    named = {":event-type": "chunk", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode()) for k, v in named.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame += struct.pack(">I", binascii.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", binascii.crc32(frame))


AMAZON_STREAM = Raw(
    [
        amazon_frame({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        amazon_frame({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello."}}),
        amazon_frame({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}}),
    ],
    headers={"content-type": "application/vnd.amazon.eventstream"},
)


@pytest.mark.parametrize(
    ("cloud", "reply", "path"),
    [
        ("aws.bedrock", Raw(json.dumps(MESSAGE)), "/model/claude/invoke"),
        ("aws.bedrock", AMAZON_STREAM, "/model/claude/invoke-with-response-stream"),
        (
            "gcp.vertex_ai",
            Raw(json.dumps(MESSAGE)),
            "/projects/p/locations/r/publishers/anthropic/models/claude:rawPredict",
        ),
    ],
)
async def test_the_clouds_clients_make_their_own_addresses(serve, observed, cloud, reply, path):
    provider, seen = serve(), []
    provider.respond, url = lambda body: seen.append(body) or reply, provider.url.removesuffix("/v1")
    if cloud == "aws.bedrock":
        client = anthropic.AsyncAnthropicBedrock(base_url=url, aws_region="r", api_key="bedrock-key")
    else:
        client = anthropic.AsyncAnthropicVertex(base_url=url, region="r", project_id="p", access_token="vertex-token")
    model = Model("claude", client=client, stream=reply is AMAZON_STREAM)
    assert (await Agent(model, tracer_provider=observed.tracer_provider).run("Hi.")).output == "Hello."
    assert (seen[0].path, "anthropic_version" in seen[0]) == (path, True)
    assert observed.spans("chat")[0].attributes["gen_ai.provider.name"] == cloud


async def test_gpt_oss_is_no_model_of_openais(serve, agent_on):
    provider = serve("Hello.")
    await agent_on(provider, {"name": "gpt-oss:20b", "max_tokens": 50}).run("Hi.")
    assert provider.requests[0]["max_tokens"] == 50


async def test_more_tools_than_providers_take_are_warned_of(serve, agent_on, caplog):
    tools = [tool(lambda: 1, name=f"tool{number}", description="One.") for number in range(129)]
    run = await watch(agent_on(serve("Hello."), tools=tools))
    assert [each.about for each in run.of("warn")] == ["tools"] and "129 tools" in caplog.text


async def test_a_proxy_needs_no_scheme(serve, monkeypatch):
    proxy = serve("Hello.")
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.server_port}")
    assert (await Agent(Model("m", base_url="http://model.invalid/v1")).run("Hi.")).output == "Hello."
