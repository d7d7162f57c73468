"""What a reply cost, and what is known of the cache."""

import pytest

from harness import Prices
from harness.evals.trials import Trial
from support.provider import Say
from support.watched import watch

TOTALS = {"prompt_tokens": 1000, "completion_tokens": 0}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.5}}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0, "is_byok": True, **UPSTREAM}, 0.5),
        ({"cost": 0.25, "is_byok": True, **UPSTREAM}, 0.75),
        ({"cost": 0.5, "is_byok": False, **UPSTREAM}, 0.5),
        ({"cost": 0, "is_byok": True}, None),
    ],
)
async def test_what_ones_own_key_spent_counts_once(serve, agent_on, usage, cost):
    assert (await agent_on(serve(Say("done", usage=TOTALS | usage))).run("Go.")).usage.cost == cost


@pytest.mark.parametrize(
    "model", [{"prices": Prices(3, 15, 0.3, 3.75)}, {"name": "claude-sonnet-4-5", "provider": "anthropic"}]
)
@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 800}},
        {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 800},
    ],
)
async def test_cache_writes_have_their_own_price(serve, agent_on, observed, model, usage):
    result = await agent_on(serve(Say("done", usage=TOTALS | usage)), model).run("Go.")
    assert result.usage.cost == pytest.approx((100 * 3 + 100 * 0.3 + 800 * 3.75) / 1e6)
    assert observed.total("gen_ai_client_inference_usage_cache_write_input_tokens_total") == 800


@pytest.mark.parametrize("cached", [None, 0, 64])
async def test_a_trial_tells_no_cached_tokens_from_none_reported(serve, agent_on, cached):
    run = await watch(
        agent_on(serve(Say("done", usage={**TOTALS, "prompt_tokens_details": {"cached_tokens": cached}})))
    )
    trial = Trial("task", None, True)
    for event in run.events:
        trial.fold(event)
    assert trial.cached_tokens == cached
