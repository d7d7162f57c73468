"""Where a key goes, and where it does not."""

import secrets

import pytest

from harness import Model
from harness_telemetry.redaction import redact
from support.provider import refusal
from support.watched import watch


@pytest.mark.parametrize(
    ("model", "paired", "sent"),
    [
        ({"name": "deepseek-r1:7b"}, False, None),
        ({"name": "gpt-oss:20b"}, False, None),
        ({"name": "qwen3"}, False, None),
        ({"name": "qwen3", "provider": "local"}, False, None),
        ({"name": "gpt-4.1", "provider": "openai"}, False, "Bearer o"),
        ({"name": "qwen3", "base_url": None}, True, "Bearer o"),
        ({"name": "deepseek-flash"}, True, "Bearer o"),
    ],
)
async def test_a_nearby_server_gets_only_a_key_meant_for_it(serve, agent_on, monkeypatch, model, paired, sent):
    provider = serve("done")
    monkeypatch.setenv("OPENAI_API_KEY", "o")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "d")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url if paired else "https://gateway.example/v1")
    await agent_on(provider, model).run("Hello.")
    assert provider.headers[0]["authorization"] == sent


def test_a_remote_gateway_gets_the_providers_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "o")
    assert Model("qwen3", base_url="https://gateway.example/v1")._transport._headers["authorization"] == "Bearer o"


async def test_a_refusal_says_how_to_give_the_key(serve, agent_on):
    run = await watch(agent_on(serve(refusal(401, "Who are you?"))))
    assert "HARNESS_API_KEY" in run.of("chat")[0].note


PLACES = {
    "body": lambda key, url: {"extra_body": {"api_key": key}},
    "nested": lambda key, url: {"extra_body": {"sources": [{"authentication": {"type": "api_key", "key": key}}]}},
    "listed": lambda key, url: {"extra_body": {"gateway": {"apiKeys": [key]}}},
    "query": lambda key, url: {"base_url": f"{url}?subscription-key={key}"},
    "header": lambda key, url: {"extra_headers": {"Proxy-Authorization": f"Basic {key}"}},
}


@pytest.mark.parametrize("place", PLACES)
async def test_a_key_is_sent_and_never_recorded(serve, agent_on, observed, place):
    key = secrets.token_hex(16)
    provider = serve(refusal(400, f"{key} is unknown."))
    model = PLACES[place](key, provider.url)
    run = await watch(agent_on(provider, model))
    assert model.get("extra_body", {}).items() <= provider.requests[0].items()
    assert key not in repr(run) + "".join(each.to_json() for each in observed.spans())


async def test_other_settings_are_recorded_as_they_are(serve, agent_on):
    schema = {"type": "object", "properties": {"key": {"description": "A musical key"}}}
    body = {"prompt_cache_key": "tenant-12345", "eos_token": "<|im_end|>", "guided_json": schema}
    assert (await watch(agent_on(serve("done"), {"extra_body": body}))).of("chat")[0].settings == body


@pytest.mark.parametrize("value", ["description", "page_content", "alice@example.com"])
async def test_a_field_that_only_names_something_is_no_key(serve, agent_on, value):
    provider, body = serve("done"), {"retrieval": {"text_key": value, "metadataKeys": [value]}}
    model = {"extra_body": body, "extra_headers": {"X-Tenant-Key": value}, "base_url": f"{provider.url}?by_key={value}"}
    assert (await watch(agent_on(provider, model))).of("chat")[0].settings == body
    assert redact(value) == value


@pytest.mark.parametrize("body", [{"apiKeys": ["marlinspike"]}, {"auth": {"text_key": "hawsepipe"}}])
async def test_a_plain_word_is_a_key_where_the_name_leaves_no_doubt(serve, agent_on, body):
    assert "[redacted]" in str((await watch(agent_on(serve("done"), {"extra_body": body}))).of("chat")[0].settings)
